// A copy-on-write snapshot of a shard's embedding tables, which another thread takes (reads out)
// slab by slab. A slab is a block of rows. Training copies a row aside before it first changes that
// row, and `Copies::numbers` then holds 1 + the index of the copy. Each table has two row stores:
// its rows, and the counts of the `waiting` ids, which are still too rare to have a row. A
// RowKind picks one of the two. A row's version is the training step that last changed it.
// `held` is what the snapshot holds of one row store: its slabs, and the rows copied aside.
#include "core/table/table_snapshot.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/mapped.h"
#include "core/base/shape.h"

namespace edl {

int64_t TableSnapshot::Copies::bytes() const {
  return static_cast<int64_t>(
      (numbers.capacity() * sizeof(uint16_t)) + (ids.capacity() * sizeof(uint64_t)) +
      (versions.capacity() * sizeof(int64_t)) + (values.capacity() * sizeof(float)));
}

template <typename Visit>
void TableSnapshot::StoreSnapshot::each_row(int64_t slab, const Visit& visit) const {
  const Copies& aside = copies[slab];
  const int64_t first = slab * slabs.rows_per_slab();
  const int64_t end = std::min(first + slabs.rows_per_slab(), slabs.rows());
  for (int64_t row = first; row < end; ++row) {
    const int64_t copy = aside.numbers.empty() ? -1 : aside.numbers[row - first] - 1;
    const int64_t version = copy < 0 ? slabs.version(row) : aside.versions[copy];
    if (version == vacant_version) continue;  // The row was removed.
    visit(copy < 0 ? slabs.id(row) : aside.ids[copy], version,
          copy < 0 ? slabs.values(row) : &aside.values[copy * slabs.shape().floats()]);
  }
}

TableSnapshot::TableSnapshot(const std::vector<Source>& sources,
                             std::vector<std::string> optimizer_state_names, int64_t max_copy_bytes)
    : names_(mapped(sources, &Source::name)),
      expired_(mapped(sources, &Source::expired_row_count)),  // Rows dropped for lack of use.
      optimizer_state_names_(std::move(optimizer_state_names)),
      max_copy_bytes_(max_copy_bytes) {
  EDL_ASSERT(max_copy_bytes > 0);
  for (const Source& source : sources) {
    for (const RowStore* store : {&source.rows, &source.waiting}) {
      stores_.push_back({.slabs = store->slabs(),
                         .rows = store->size(),
                         .copies = std::vector<Copies>(store->slabs().slab_count())});
    }
  }
}

int64_t TableSnapshot::bytes() const {
  int64_t total = 0;
  for (const StoreSnapshot& held : stores_) total += held.rows * held.slabs.shape().bytes();
  return total;
}

int64_t TableSnapshot::bytes_changed_after(int64_t version) {
  int64_t total = 0;
  for (const StoreSnapshot& held : stores_) {
    for (int64_t slab = 0; slab < held.slabs.slab_count(); ++slab) {
      const std::scoped_lock lock(mutex_);
      held.each_row(slab, [&](uint64_t /*id*/, int64_t changed_at, const float* /*values*/) {
        if (changed_at > version) total += held.slabs.shape().bytes();
      });
    }
  }
  return total;
}

RowBatch TableSnapshot::take(size_t table, int64_t min_bytes, RowKind kind) {
  StoreSnapshot& held = stores_[store_of(table, kind)];
  const RowShape row_shape = held.slabs.shape();
  const int64_t per_slab = held.slabs.rows_per_slab();
  const int64_t slabs = std::min(ceil_div(min_bytes, per_slab * row_shape.bytes()),
                                 held.slabs.slab_count() - held.slabs_taken);
  const int64_t expected_rows = std::min(slabs * per_slab, held.rows);

  RowBatch batch{.state_variables = std::vector<std::vector<float>>(row_shape.state_variables)};
  batch.ids.reserve(expected_rows);
  batch.versions.reserve(expected_rows);
  batch.weights.reserve(expected_rows * row_shape.dim);
  for (std::vector<float>& variable : batch.state_variables)
    variable.reserve(expected_rows * row_shape.dim);
  while (held.slabs_taken < held.slabs.slab_count() &&
         std::ssize(batch.ids) * row_shape.bytes() < min_bytes) {
    take_slab(held, batch);
  }
  return batch;
}

void TableSnapshot::take_slab(StoreSnapshot& held, RowBatch& batch) {
  const std::scoped_lock lock(mutex_);
  const int64_t dim = held.slabs.shape().dim;
  held.each_row(held.slabs_taken, [&](uint64_t id, int64_t version, const float* values) {
    batch.ids.push_back(id);
    batch.versions.push_back(version);
    batch.weights.insert(batch.weights.end(), values, values + dim);
    for (std::vector<float>& variable : batch.state_variables) {
      values += dim;
      variable.insert(variable.end(), values, values + dim);
    }
  });
  release_slab(held);
}

void TableSnapshot::release_slab(StoreSnapshot& held) {
  copy_bytes_ -= held.copies[held.slabs_taken].bytes();
  held.copies[held.slabs_taken] = {};
  held.slabs.release(held.slabs_taken++);
}

void TableSnapshot::abandon() {
  const std::scoped_lock lock(mutex_);
  for (StoreSnapshot& held : stores_) {
    while (held.slabs_taken < held.slabs.slab_count()) release_slab(held);
  }
}

bool TableSnapshot::is_drained() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(stores_, [](const StoreSnapshot& held) {
    return held.slabs_taken == held.slabs.slab_count();
  });
}

// Copies `rows` aside before training changes them, unless they are new, taken or already copied.
void TableSnapshot::preserve(size_t table, RowKind kind, std::span<const int64_t> rows) {
  const std::scoped_lock lock(mutex_);
  StoreSnapshot& held = stores_[store_of(table, kind)];
  const SlabList& slabs = held.slabs;
  int64_t added_bytes = 0;
  for (const int64_t row : rows) {
    if (row >= slabs.rows() || slabs.slab_of(row) < held.slabs_taken) continue;
    Copies& copies = held.copies[slabs.slab_of(row)];
    if (!copies.numbers.empty() && copies.numbers[slabs.offset_of(row)] != 0) continue;

    added_bytes -= copies.bytes();
    copies.numbers.resize(std::min(slabs.rows_per_slab(), slabs.rows()));
    copies.ids.push_back(slabs.id(row));
    copies.versions.push_back(slabs.version(row));
    copies.numbers[slabs.offset_of(row)] = static_cast<uint16_t>(copies.versions.size());
    const float* values = slabs.values(row);
    copies.values.insert(copies.values.end(), values, values + slabs.shape().floats());
    added_bytes += copies.bytes();
  }
  copy_bytes_ += added_bytes;
}

}  // namespace edl
