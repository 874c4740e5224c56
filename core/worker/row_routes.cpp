// Splits a minibatch's embedding ids by the shard that holds them, with one `Route` per shard, and
// moves embedding rows between the minibatch's order and the shards' order. Ids come table
// after table: `counts` has the number for each table, and `floats` is the size of all their rows.
#include "core/worker/row_routes.h"

#include <algorithm>
#include <numeric>

#include "core/base/mapped.h"
#include "core/protocol/shard_map.h"
#include "core/table/table_set.h"

namespace edl {

RowRoutes::RowRoutes(const StateLayout& layout, int shards, Allocator& allocator)
    : layout_(layout), allocator_(allocator), routes_(shards) {}

// Splits one value per id by shard, into `member` of each route.
template <typename Value>
void RowRoutes::split(const std::vector<Value>& values, Blob Route::* member) {
  std::vector<Value*> next;
  for (Route& route : routes_) {
    const size_t count = std::accumulate(route.counts.begin(), route.counts.end(), size_t{0});
    route.*member = allocator_.allocate(count * sizeof(Value));
    next.push_back((route.*member).template as<Value>().data());
  }
  for (size_t i = 0; i < shard_of_.size(); ++i) *next[shard_of_[i]]++ = values[i];
}

void RowRoutes::plan(const TableIds& ids) {
  counts_ = ids.counts;
  floats_ = row_floats(layout_, counts_);
  // If a table gives a row only to ids that occur often enough, the shards need to know how often
  // the minibatch has each id.
  const bool admits_by_count = layout_.admits_by_count();
  if (routes_.size() == 1) {
    routes_[0].ids = allocator_.copy_of(std::span(ids.ids));
    if (admits_by_count) routes_[0].occurrences = allocator_.copy_of(std::span(ids.occurrences));
    routes_[0].counts = counts_;
    routes_[0].floats = floats_;
    return;
  }

  for (Route& route : routes_) route.counts.assign(counts_.size(), 0);
  shard_of_.clear();
  for (size_t table = 0; table < counts_.size(); ++table) {
    for (uint32_t i = 0; i < counts_[table]; ++i) {
      const int shard = shard_of_id(ids.ids[shard_of_.size()], static_cast<int>(routes_.size()));
      shard_of_.push_back(shard);
      ++routes_[shard].counts[table];
    }
  }
  for (Route& route : routes_) route.floats = row_floats(layout_, route.counts);
  split(ids.ids, &Route::ids);
  if (admits_by_count) split(ids.occurrences, &Route::occurrences);
}

// Calls `move(shard, offset in its rows, offset in all rows, dim)` per row. Offsets count floats.
template <typename Move>
void RowRoutes::each_row(const Move& move) const {
  std::vector<size_t> offsets(routes_.size());
  size_t offset = 0;
  const uint32_t* shard = shard_of_.data();
  for (size_t table = 0; table < counts_.size(); ++table) {
    const auto dim = static_cast<size_t>(layout_.tables[table].dim);
    for (uint32_t i = 0; i < counts_[table]; ++i, ++shard) {
      move(*shard, offsets[*shard], offset, dim);
      offsets[*shard] += dim;
      offset += dim;
    }
  }
}

Blob RowRoutes::gather(std::span<const Blob> by_shard) const {
  if (routes_.size() == 1) return by_shard[0];
  Blob rows = allocator_.allocate(floats_ * sizeof(float));
  float* all = rows.as<float>().data();
  each_row([&](uint32_t shard, size_t in_shard, size_t in_all, size_t dim) {
    std::copy_n(by_shard[shard].as<float>().data() + in_shard, dim, all + in_all);
  });
  return rows;
}

std::vector<Blob> RowRoutes::scatter(const Blob& rows) const {
  if (routes_.size() == 1) return {rows};
  std::vector<Blob> by_shard = mapped(routes_, [&](const Route& route) {
    return allocator_.allocate(route.floats * sizeof(float));
  });
  const float* all = rows.as<float>().data();
  each_row([&](uint32_t shard, size_t in_shard, size_t in_all, size_t dim) {
    std::copy_n(all + in_all, dim, by_shard[shard].as<float>().data() + in_shard);
  });
  return by_shard;
}

}  // namespace edl
