#pragma once

#include <cstdint>

namespace edl {

/// When the ids of a table get a row, and when they lose it.
struct LifeCycle {
  /// An id waits for its row until it has occurred this often, and reads as zeros meanwhile.
  int64_t min_count = 1;
  /// A row, or a waiting id's count, is dropped once this many steps in a row have not used it.
  /// 0 stands for never.
  int64_t expire_after_steps = 0;

  [[nodiscard]] bool admits_by_count() const { return min_count > 1; }
  bool operator==(const LifeCycle&) const = default;
};

}  // namespace edl
