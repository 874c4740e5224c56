#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/blob.h"
#include "core/schema/state_layout.h"

namespace edl {

/// Splits a minibatch's embedding ids by shard, a parameter server's share of the weights. Copies
/// embedding rows between one buffer in the ids' order, which the model uses, and one per shard.
class RowRoutes {
 public:
  RowRoutes(const StateLayout& layout, int shards, Allocator& allocator);

  /// The ids whose embedding rows one shard holds.
  struct Route {
    Blob ids;
    /// How often the minibatch has each id. Empty unless some embedding table gives an id a row
    /// only after several occurrences (`min_count` over 1).
    Blob occurrences;
    std::vector<uint32_t> counts;  // How many of `ids` belong to each embedding table.
    size_t floats = 0;             // The total size of these ids' rows.
  };

  /// Computes the routes for a minibatch's ids. The functions below use the latest routes.
  void plan(const TableIds& ids);
  [[nodiscard]] const Route& route(int shard) const { return routes_[shard]; }
  [[nodiscard]] size_t total_row_floats() const { return floats_; }

  /// `gather` merges the shards' rows into the order of the ids, and `scatter` does the reverse.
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
  std::vector<uint32_t> counts_;    // The number of ids of each embedding table.
  std::vector<uint32_t> shard_of_;  // Each id's shard. Empty when there is only one shard.
  size_t floats_ = 0;
};

}  // namespace edl
