// The sample from which training's shares of missing and unseen values are estimated.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/features/feature.h"
#include "core/store/record.h"

namespace edl {

/// An even sample of record numbers or of ids, which follows no period of the data.
class ShareSample {
 public:
  /// Holds every number.
  ShareSample() = default;
  /// Holds about 16,384 of so many records, which leaves a share a standard error below 0.008.
  explicit ShareSample(int64_t records)
      : limit_(std::numeric_limits<uint64_t>::max() /
               std::max<int64_t>(1, ceil_div(records, int64_t{1} << 14))) {}

  [[nodiscard]] bool contains(uint64_t number) const { return number * golden_ratio <= limit_; }
  /// Leaves out `no_id`, with no second test: its product is 0, which wraps around.
  [[nodiscard]] bool contains_id(uint64_t id) const { return (id * golden_ratio) - 1 < limit_; }

 private:
  static constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;

  uint64_t limit_ = std::numeric_limits<uint64_t>::max();
};

/// Calls `visit(id)` for each of an input's ids, as its vocabulary or table would hold the id.
template <typename Visit>
void take_input_ids(const Feature& feature, RecordCursor& record, const Visit& visit) {
  if (feature.column.kind == Column::Kind::indices) {
    record.take_indices(
        [&](uint32_t /*position*/, uint64_t index, float /*weight*/) { visit(index); });
    return;
  }
  record.take_ids(feature.column.list, [&](uint64_t id) {
    if (id != no_id) visit(feature.hash_buckets > 0 ? id % feature.hash_buckets : id);
  });
}

}  // namespace edl
