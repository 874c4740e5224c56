// Samples the training data, to estimate each feature's fraction of missing values, and of unseen
// values: those that its vocabulary or embedding table lacks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/features/feature.h"
#include "core/store/record.h"

namespace edl {

/// A uniform sample of record numbers or of ids, chosen by hash so that periodic data adds no bias.
class HashedSample {
 public:
  /// Holds every number.
  HashedSample() = default;
  /// Samples at most about 16,384 of `records`, so a fraction's standard error is below 0.008.
  explicit HashedSample(int64_t records)
      : limit_(std::numeric_limits<uint64_t>::max() /
               std::max<int64_t>(1, ceil_div(records, int64_t{1} << 14))) {}

  [[nodiscard]] bool contains(uint64_t number) const { return number * golden_ratio <= limit_; }
  /// Like `contains`, but excludes the id 0 (`no_id`, a missing value) with no second test: its
  /// product is 0, and subtracting 1 wraps around to the largest number.
  [[nodiscard]] bool contains_id(uint64_t id) const { return (id * golden_ratio) - 1 < limit_; }

 private:
  static constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;

  uint64_t limit_ = std::numeric_limits<uint64_t>::max();
};

/// Reads one feature from `record` and calls `visit(id)` for each of its ids, in the form that the
/// feature's vocabulary or embedding table would hold: a hashed id is reduced to its bucket.
template <typename Visit>
void take_input_ids(const Feature& feature, RecordCursor& record, const Visit& visit) {
  if (feature.column.kind == Column::Kind::indices) {  // Integer ids as written, not hashed.
    record.take_indices(
        [&](uint32_t /*position*/, uint64_t index, float /*weight*/) { visit(index); });
    return;
  }
  record.take_ids(feature.column.is_list, [&](uint64_t id) {
    if (id != no_id) visit(feature.hash_buckets > 0 ? id % feature.hash_buckets : id);
  });
}

}  // namespace edl
