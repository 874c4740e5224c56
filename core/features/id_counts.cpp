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

void IdCounts::add_elsewhere(uint64_t id) {
  if (spare_ == 0) grow();
  Entry& entry = entry_of(id);
  entry.id = id;
  if (entry.count++ == 0) --spare_;
  // Frequent ids drift to their homes, where `add` finds them. No entry between the two is free, so
  // a search still reaches the one that gives way.
  if (Entry& home = entries_[home_of(id)]; home.count < entry.count) std::swap(home, entry);
}

void IdCounts::grow() {
  constexpr size_t least_entries = 8;
  constexpr size_t most_sparse_entries = 1 << 15;  // A larger table is filled to half.
  const size_t size = std::max(least_entries, 2 * entries_.size());
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(size));
  shift_ = std::countl_zero(uint64_t{size - 1});
  spare_ = size / (size <= most_sparse_entries ? 4 : 2);
  for (const Entry& entry : old) {
    if (entry.count == 0) continue;
    entry_of(entry.id) = entry;
    --spare_;
  }
}

}  // namespace edl
