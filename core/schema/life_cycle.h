#pragma once

#include <cstdint>

namespace edl {

/// When the ids of an embedding table get a row, and when they lose it.
struct LifeCycle {
  /// An id gets a row once it has occurred this often. Until then its embedding reads as zeros.
  int64_t min_count = 1;
  /// An id's row, or its count of occurrences if it has no row yet, is dropped once this many
  /// consecutive steps have not used the id. 0 stands for never.
  int64_t expire_after_steps = 0;

  [[nodiscard]] bool admits_by_count() const { return min_count > 1; }
  bool operator==(const LifeCycle&) const = default;
};

}  // namespace edl
