// Counts ids in a hash table with linear probing. An id's home is the entry where its probe starts,
// a count of 0 marks a free entry, and `spare_` is how many more ids fit before the table grows.
#include "core/features/id_counts.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace edl {

IdCounts::Entry& IdCounts::entry_of(uint64_t id) {
  size_t at = home_of(id);
  while (entries_[at].count > 0 && entries_[at].id != id) at = (at + 1) & (entries_.size() - 1);
  return entries_[at];
}

// The slow path of `add`, for an id that is new or is not at its home.
void IdCounts::add_elsewhere(uint64_t id) {
  if (spare_ == 0) grow();
  Entry& entry = entry_of(id);
  entry.id = id;
  if (entry.count++ == 0) --spare_;
  // Move a more frequent id to its home, where the fast path of `add` looks. No entry between the
  // two swapped entries is free, so a probe still reaches the displaced id.
  if (Entry& home = entries_[home_of(id)]; home.count < entry.count) std::swap(home, entry);
}

void IdCounts::grow() {
  constexpr size_t least_entries = 8;
  constexpr size_t max_quarter_full_size = 1 << 15;
  const size_t size = std::max(least_entries, 2 * entries_.size());
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(size));
  shift_ = std::countl_zero(uint64_t{size - 1});  // An id's home is its hash >> `shift_`.
  spare_ = size / (size <= max_quarter_full_size ? 4 : 2);
  for (const Entry& entry : old) {
    if (entry.count == 0) continue;
    entry_of(entry.id) = entry;
    --spare_;
  }
}

}  // namespace edl
