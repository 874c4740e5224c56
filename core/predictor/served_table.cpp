// An embedding table as of one checkpoint, for serving. Each partition of its ids has a large
// `base` block of rows, and a small `changed` block whose rows override the base's. Compaction
// merges the two. A row's version is the training step that last changed it, and the row has
// expired if that is at most `last_expired`. `sum_` holds the count and checksum of the live rows,
// which are neither overridden nor expired.
#include "core/predictor/served_table.h"

#include <algorithm>
#include <utility>

namespace edl {
namespace {

/// A table is compacted once its ratio of live rows to changed or dead (overridden or expired) rows
/// falls below this. So a compaction copies at most this many rows for each row that changed.
constexpr int64_t live_rows_per_wasted_row = 32;

/// The returned list keeps each row's version only if the table's rows can expire.
RowList empty_list_for(const StoredTable& stored) {
  return {stored.dim, stored.expire_after_steps > 0};
}

}  // namespace

ServedTable::Changes::Changes(const StoredTable& stored)
    : partitions_(partition_count, empty_list_for(stored)) {}

void ServedTable::Changes::reserve(int64_t rows) {
  // Chance makes some partitions larger than the mean, but rarely by more than an eighth.
  const size_t mean = rows / partition_count;
  for (RowList& list : partitions_) list.reserve(mean + (mean / 8));
}

void ServedTable::Changes::add(const RowBatch& batch) {
  const size_t dim = batch.weights.size() / batch.ids.size();
  for (size_t row = 0; row < batch.ids.size(); ++row) {
    const uint64_t id = batch.ids[row];
    partitions_[partition_of(id)].add(id, batch.versions[row],
                                      std::span(batch.weights).subspan(row * dim, dim));
  }
}

ServedTable::ServedTable(const StoredTable& stored)
    : dim_(stored.dim),
      expires_(stored.expire_after_steps > 0),
      empty_(std::make_shared<RowBlock>(RowBlock::sorted(empty_list_for(stored)))) {
  partitions_.fill({.base = empty_, .changed = empty_});
}

bool ServedTable::is_compatible_with(const StoredTable& stored) const {
  return stored.dim == dim_ && (stored.expire_after_steps > 0) == expires_;
}

void ServedTable::apply(Changes changes, int64_t last_expired) {
  last_expired = std::max(last_expired, last_expired_);
  for (size_t index = 0; index < partition_count; ++index) {
    Partition& partition = partitions_[index];
    RowList& list = changes.partitions_[index];
    RowBlock fresh = RowBlock::sorted(std::exchange(list, list.empty_like()));
    update_sum(partition, fresh, last_expired);
    if (fresh.rows().size() == 0) continue;
    if (partition.base == empty_) {
      partition.base = std::make_shared<RowBlock>(std::move(fresh));
    } else if (partition.changed == empty_) {
      partition.changed = std::make_shared<RowBlock>(std::move(fresh));
    } else {
      // The merge drops expired rows. That cannot revive an id's older row in `base`, since the
      // older row has then expired too.
      partition.changed =
          std::make_shared<RowBlock>(RowBlock::merged(*partition.changed, fresh, last_expired));
    }
  }
  last_expired_ = last_expired;
}

// Accounts for the incoming rows `fresh`, and for the rows that the new `last_expired` expires.
void ServedTable::update_sum(const Partition& partition, const RowBlock& fresh,
                             int64_t last_expired) {
  for (size_t row = 0; row < fresh.rows().size(); ++row) {
    const uint64_t id = fresh.rows().id(row);
    if (const std::span<const float> old = find(id); !old.empty()) sum_.remove(id, old);
    if (fresh.rows().version(row) > last_expired) sum_.add(id, fresh.rows().weights(row));
  }
  if (last_expired == last_expired_) return;
  for (const RowList* rows : {&partition.base->rows(), &partition.changed->rows()}) {
    for (size_t row = 0; row < rows->size(); ++row) {
      if (rows->version(row) <= last_expired_ || rows->version(row) > last_expired) continue;
      const uint64_t id = rows->id(row);
      const bool was_live = find(id).data() == rows->weights(row).data();
      if (was_live && !fresh.find(id)) sum_.remove(id, rows->weights(row));
    }
  }
}

bool ServedTable::needs_compaction() const {
  int64_t changed = 0;
  int64_t base = 0;
  for (const Partition& partition : partitions_) {
    changed += std::ssize(partition.changed->rows());
    base += std::ssize(partition.base->rows());
  }
  return std::max(changed, base + changed - sum_.rows) * live_rows_per_wasted_row > sum_.rows;
}

int64_t ServedTable::compact(size_t partition) {
  auto& [base, changed] = partitions_[partition];
  base = std::make_shared<RowBlock>(RowBlock::merged(*base, *changed, last_expired_));
  changed = empty_;
  return base->bytes();
}

std::span<const float> ServedTable::find(uint64_t id) const {
  const Partition& partition = partitions_[partition_of(id)];
  for (const RowBlock* block : {partition.changed.get(), partition.base.get()}) {
    const std::optional<size_t> row = block->find(id);
    if (!row) continue;
    if (block->rows().version(*row) <= last_expired_) break;
    return block->rows().weights(*row);
  }
  return {};
}

int64_t ServedTable::bytes() const {
  int64_t bytes = 0;
  for (const Partition& partition : partitions_)
    bytes += partition.base->bytes() + partition.changed->bytes();
  return bytes;
}

}  // namespace edl
