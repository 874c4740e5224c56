#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/table/expiry_queue.h"
#include "core/table/row_index.h"
#include "core/table/slab.h"

namespace edl {

/// Ids, and the row numbers that `RowStore::find` gave them, or `RowIndex::absent`.
struct FoundRows {
  std::span<const uint64_t> ids;
  std::span<const int64_t> rows;
};

/// A callback that gets row numbers before those rows change, so that snapshots can copy them.
using BeforeChange = std::function<void(std::span<const int64_t> rows)>;

/// An embedding table's rows by id. Rows can be added and removed, and a new row takes the place of
/// a removed one, if there is any.
class RowStore {
 public:
  /// `long_lived_allocator` is for the blocks of rows and of the index that have their maximum
  /// size, and so are never reallocated. Blocks that are still growing use the heap.
  /// A row expires once `expire_after_steps` steps have not used it, or never if 0.
  RowStore(
      RowShape shape, int64_t expire_after_steps,
      const std::shared_ptr<Allocator>& long_lived_allocator = std::make_shared<HeapAllocator>());

  /// The rows' memory, in blocks of rows.
  [[nodiscard]] const SlabList& slabs() const { return slabs_; }
  [[nodiscard]] int64_t size() const { return index_.size(); }
  [[nodiscard]] int64_t bytes() const { return slabs_.bytes() + index_.bytes(); }

  /// A hash of all additions and removals, in order. Two RowStores with equal hashes give each id
  /// the same row number.
  [[nodiscard]] uint64_t numbering_hash() const { return numbering_hash_; }
  void find(std::span<const uint64_t> ids, std::span<int64_t> rows) const {
    index_.find(ids, rows);
  }

  /// Sets `rows` to the row of each id, for the caller to change. Adds the rows that are absent,
  /// and calls `fill(index of the id, its values)` for each of them.
  template <typename Fill>
  void find_or_add(const FoundRows& found, std::vector<int64_t>& rows,
                   const BeforeChange& before_change, const Fill& fill) {
    rows.assign(found.rows.begin(), found.rows.end());
    index_.insert(found.ids, rows);
    before_change(rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (found.rows[i] != RowIndex::absent || !slabs_.is_vacant(rows[i])) continue;
      slabs_.occupy(rows[i], found.ids[i]);
      numbering_hash_ = RandomKey(numbering_hash_).bits(found.ids[i]);
      fill(i, slabs_.values(rows[i]));
    }
  }

  /// A removed row keeps its id and its values until the next `find_or_add`.
  void remove(std::span<const int64_t> rows, const BeforeChange& before_change);
  /// Removes the rows that have just expired, and returns them. Call after every step, with the
  /// number of steps applied so far as `version`.
  std::vector<int64_t> expire(int64_t version, const BeforeChange& before_change);

 private:
  RowIndex index_;
  SlabList slabs_;
  std::optional<ExpiryQueue> expiry_;  // Unset if rows never expire.
  uint64_t numbering_hash_ = 0;
};

}  // namespace edl
