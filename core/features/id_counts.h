#pragma once

#include <cstdint>
#include <vector>

namespace edl {

/// How often each id occurs. It is a sparse table with linear probing, so that counting an id
/// mostly takes one load and a branch that is predicted.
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

  /// The ids need not be hashes: they may be indices, or the hours of a day.
  [[nodiscard]] size_t home_of(uint64_t id) const { return (id * 0xD6E8FEB86659FD93) >> shift_; }
  /// The id's entry, or the free one that it would take.
  Entry& entry_of(uint64_t id);
  void add_elsewhere(uint64_t id);
  void grow();

  std::vector<Entry> entries_;  // 2^(64 - shift_) of them, or none.
  unsigned shift_ = 0;
  size_t spare_ = 0;  // How many more ids fit before it grows.
};

}  // namespace edl
