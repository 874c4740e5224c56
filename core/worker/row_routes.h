#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/blob.h"
#include "core/schema/state_layout.h"

namespace edl {

/// Splits a minibatch's ids by shard, and moves rows between the network's order and the shards'.
class RowRoutes {
 public:
  RowRoutes(const StateLayout& layout, int shards, Allocator& allocator);

  struct Route {
    Blob ids;
    Blob occurrences;              // Per id. Empty unless a table has a `min_count` over 1.
    std::vector<uint32_t> counts;  // Per table.
    size_t floats = 0;             // The total size of these ids' rows.
  };

  void plan(const TableIds& ids);
  [[nodiscard]] const Route& route(int shard) const { return routes_[shard]; }
  [[nodiscard]] size_t floats() const { return floats_; }

  [[nodiscard]] Blob gather(std::span<const Blob> by_shard) const;
  [[nodiscard]] std::vector<Blob> scatter(const Blob& rows) const;

 private:
  /// Splits one value per id by shard, into the given member of each route.
  template <typename Value>
  void split(const std::vector<Value>& values, Blob Route::* member);
  /// Calls `move(shard, offset in the shard's rows, offset in all rows, dim)` for each id.
  template <typename Move>
  void each_row(const Move& move) const;

  const StateLayout& layout_;
  Allocator& allocator_;
  std::vector<Route> routes_;
  std::vector<uint32_t> counts_;
  std::vector<uint32_t> shard_of_;  // Per id, when there are several shards.
  size_t floats_ = 0;
};

}  // namespace edl
