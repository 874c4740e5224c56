#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/random.h"

namespace edl {

/// A small set of a minibatch's ids that were found in their embedding tables. It saves a second
/// lookup in a large table, which would miss the CPU's cache. It may forget an id, and never holds
/// one that was not added.
class FoundIds {
 public:
  /// Empties the set, and makes room for about `ids` ids.
  void reset(size_t ids) {
    constexpr size_t entries_per_id = 4;
    // More entries would not stay in the CPU's cache.
    constexpr size_t max_entries = size_t{1} << 13U;
    entries_.assign(std::bit_ceil(std::min(entries_per_id * ids, max_entries)), {});
  }

  void add(size_t table, uint64_t id) { entries_[position_of(table, id)] = {table, id}; }

  [[nodiscard]] bool contains(size_t table, uint64_t id) const {
    return entries_[position_of(table, id)] == Entry{table, id};
  }

 private:
  struct Entry {
    size_t table = SIZE_MAX;
    uint64_t id = 0;

    bool operator==(const Entry&) const = default;
  };

  [[nodiscard]] size_t position_of(size_t table, uint64_t id) const {
    return (mix_bits(id) + table) & (entries_.size() - 1);
  }

  std::vector<Entry> entries_ = std::vector<Entry>(1);
};

}  // namespace edl
