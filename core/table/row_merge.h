#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/distinct_ids.h"

namespace edl {

/// Sums several sparse gradients of one embedding table by id, in the order in which they are
/// given. Tables whose gradients have the same ids can share one matching of those ids.
class RowMerge {
 public:
  /// Forgets all ids, and makes room for gradients with `total` ids in all.
  void begin(size_t total);
  /// Adds the next gradient's ids.
  void add_ids(std::span<const uint64_t> ids);

  /// The distinct ids, in order of first appearance.
  [[nodiscard]] std::span<const uint64_t> ids() const { return distinct_.ids(); }

  /// Starts the sum for a table whose rows have `dim` floats.
  void begin_sum(int64_t dim);
  /// Adds the next gradient's rows, each times `share`, that gradient's weight in the sum.
  /// `occurrences` is empty, or says for each row how often its id occurred.
  void add_rows(std::span<const float> rows, float share, std::span<const uint32_t> occurrences);
  [[nodiscard]] std::span<const float> sum() const { return sum_; }
  [[nodiscard]] std::span<const uint32_t> occurrences() const { return occurrences_; }

 private:
  DistinctIds distinct_;
  std::vector<uint32_t> places_;  // For each id that was added, its index in `ids()`.

  int64_t dim_ = 0;
  size_t rows_added_ = 0;
  std::vector<float> sum_;
  std::vector<uint32_t> occurrences_;
};

}  // namespace edl
