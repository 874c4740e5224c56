#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/base/shape.h"
#include "core/schema/state_layout.h"

namespace edl {

/// The size of a block, the unit in which dense weights are divided into shards (one per parameter
/// server). A block's gradient fits in the first-level cache while the optimizer applies it.
inline constexpr int64_t default_block_floats = 4096;

/// Cuts the flat vector of dense weights into blocks that do not depend on the number of shards,
/// and gives each shard an equal range of consecutive blocks. A small model may leave shards empty.
class ShardMap {
 public:
  ShardMap(int64_t floats, int shards, int64_t block_floats)
      : floats_(floats), shards_(shards), block_floats_(block_floats) {}

  [[nodiscard]] int shards() const { return shards_; }
  [[nodiscard]] int64_t block_floats() const { return block_floats_; }
  [[nodiscard]] FloatRange whole_range() const { return {.first = 0, .count = floats_}; }

  [[nodiscard]] FloatRange range(int shard) const {
    return {.first = start(shard), .count = start(shard + 1) - start(shard)};
  }

 private:
  [[nodiscard]] int64_t start(int shard) const {
    const int64_t blocks = ceil_div(floats_, block_floats_);
    return std::min(floats_, ceil_div(blocks * shard, shards_) * block_floats_);
  }

  int64_t floats_;
  int shards_;
  int64_t block_floats_;
};

/// The total number of floats in `counts[t]` rows of each embedding table t.
inline int64_t row_floats(const StateLayout& layout, std::span<const uint32_t> counts) {
  int64_t floats = 0;
  for (size_t table = 0; table < counts.size(); ++table) {
    floats += counts[table] * layout.tables[table].dim;
  }
  return floats;
}

}  // namespace edl
