#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/distinct_ids.h"

namespace edl {

/// Adds up several gradients of one table, row by row and in their order. Tables with the same ids
/// share the work of matching them.
class RowMerge {
 public:
  /// Starts anew, for lists of that many ids in all.
  void begin(size_t total);
  /// The next gradient's ids.
  void add_ids(std::span<const uint64_t> ids);

  /// In order of first appearance.
  [[nodiscard]] std::span<const uint64_t> ids() const { return distinct_.ids(); }

  /// Starts the sum of a table whose rows have that many floats.
  void begin_sum(int64_t dim);
  /// The next gradient's rows, each times `share`.
  void add_rows(std::span<const float> rows, float share);
  [[nodiscard]] std::span<const float> sum() const { return sum_; }

 private:
  DistinctIds distinct_;
  std::vector<uint32_t> places_;  // Of each id that was added.

  int64_t dim_ = 0;
  size_t rows_added_ = 0;
  std::vector<float> sum_;
};

}  // namespace edl
