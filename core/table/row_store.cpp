// Holds an embedding table's rows by id, and removes those that expire. `index_` maps an id to
// its row number, and `slabs_` holds the rows in blocks of memory.
#include "core/table/row_store.h"

namespace edl {

RowStore::RowStore(RowShape shape, int64_t expire_after_steps,
                   const std::shared_ptr<Allocator>& long_lived_allocator)
    : index_(long_lived_allocator), slabs_(shape, long_lived_allocator) {
  if (expire_after_steps > 0) expiry_.emplace(expire_after_steps);
}

// `before_change` is called first, so that a snapshot of the table can still copy the rows.
void RowStore::remove(std::span<const int64_t> rows, const BeforeChange& before_change) {
  before_change(rows);
  for (const int64_t row : rows) {
    if (slabs_.is_vacant(row)) continue;  // A malformed gradient push may name an id twice.
    index_.erase(slabs_.id(row));
    slabs_.version(row) = vacant_version;  // Marks the row as removed.
    // Mixes the id into `numbering_hash_`, which covers every addition and removal. Two stores with
    // equal hashes give each id the same row number.
    numbering_hash_ = RandomKey(~numbering_hash_).bits(slabs_.id(row));
  }
}

// Removes the rows that have gone unused for `expire_after_steps`, and returns them. `version` is
// the number of training steps so far.
std::vector<int64_t> RowStore::expire(int64_t version, const BeforeChange& before_change) {
  if (!expiry_) return {};
  std::vector<int64_t> rows = expiry_->take_expired(slabs_, version);
  remove(rows, before_change);
  return rows;
}

}  // namespace edl
