#pragma once

#include <cstdint>
#include <vector>

namespace edl {

/// Counts how often each id occurs, in a hash table with linear probing. The load factor is low, so
/// counting an id mostly takes one memory load and one well-predicted branch.
class IdCounts {
 public:
  void add(uint64_t id) {
    if (!entries_.empty()) {
      if (Entry& entry = entries_[home_of(id)]; entry.id == id && entry.count > 0) {
        ++entry.count;
        return;
      }
    }
    add_elsewhere(id);
  }

  /// Calls `visit(id, count)` for each id, in no particular order.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const Entry& entry : entries_) {
      if (entry.count > 0) visit(entry.id, entry.count);
    }
  }

 private:
  struct Entry {
    uint64_t id = 0;
    int64_t count = 0;  // 0 in a free entry.
  };

  /// The index at which probing for `id` starts. The id is hashed by multiplication, since it may
  /// be a small number, such as an index or the hour of a day.
  [[nodiscard]] size_t home_of(uint64_t id) const { return (id * 0xD6E8FEB86659FD93) >> shift_; }
  /// The id's entry, or the free one that it would take.
  Entry& entry_of(uint64_t id);
  /// The slow path of `add`, for an id that is new or is not at `home_of(id)`.
  void add_elsewhere(uint64_t id);
  void grow();

  std::vector<Entry> entries_;  // 2^(64 - shift_) of them, or none.
  unsigned shift_ = 0;
  size_t spare_ = 0;  // How many more ids fit before the table grows.
};

}  // namespace edl
