#include "core/table/table_snapshot.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/shape.h"

namespace edl {

int64_t TableSnapshot::Copies::bytes() const {
  return static_cast<int64_t>((numbers.capacity() * sizeof(uint16_t)) +
                              (versions.capacity() * sizeof(int64_t)) +
                              (values.capacity() * sizeof(float)));
}

TableSnapshot::TableSnapshot(std::vector<Source> sources, std::vector<std::string> variable_names,
                             int64_t max_copy_bytes)
    : variable_names_(std::move(variable_names)), max_copy_bytes_(max_copy_bytes) {
  EDL_ASSERT(max_copy_bytes > 0);
  for (Source& source : sources) {
    const int64_t slabs = source.slabs.slab_count();
    tables_.push_back({.name = std::move(source.name),
                       .slabs = std::move(source.slabs),
                       .copies = std::vector<Copies>(slabs)});
  }
}

RowBatch TableSnapshot::take(size_t table, int64_t min_bytes) {
  Held& held = tables_[table];
  const RowShape row_shape = held.slabs.shape();
  const int64_t per_slab = held.slabs.rows_per_slab();
  const int64_t slabs = std::min(ceil_div(min_bytes, per_slab * row_shape.bytes()),
                                 held.slabs.slab_count() - held.slabs_taken);
  const int64_t most_rows = std::min(slabs * per_slab, held.slabs.rows());

  RowBatch batch{.state_variables = std::vector<std::vector<float>>(row_shape.state_variables)};
  batch.ids.reserve(most_rows);
  batch.versions.reserve(most_rows);
  batch.weights.reserve(most_rows * row_shape.dim);
  for (std::vector<float>& variable : batch.state_variables)
    variable.reserve(most_rows * row_shape.dim);
  for (int64_t slab = 0; slab < slabs; ++slab) take_slab(held, batch);
  return batch;
}

void TableSnapshot::take_slab(Held& held, RowBatch& batch) {
  const std::scoped_lock lock(mutex_);
  const SlabList& slabs = held.slabs;
  const Copies& copies = held.copies[held.slabs_taken];
  const int64_t dim = slabs.shape().dim;
  const int64_t first = held.slabs_taken * slabs.rows_per_slab();
  const int64_t end = std::min(first + slabs.rows_per_slab(), slabs.rows());
  for (int64_t row = first; row < end; ++row) {
    const int64_t copy = copies.numbers.empty() ? -1 : copies.numbers[row - first] - 1;
    const float* values =
        copy < 0 ? slabs.values(row) : &copies.values[copy * slabs.shape().floats()];
    batch.ids.push_back(slabs.id(row));
    batch.versions.push_back(copy < 0 ? slabs.version(row) : copies.versions[copy]);
    batch.weights.insert(batch.weights.end(), values, values + dim);
    for (std::vector<float>& variable : batch.state_variables) {
      values += dim;
      variable.insert(variable.end(), values, values + dim);
    }
  }
  release_slab(held);
}

void TableSnapshot::release_slab(Held& held) {
  copy_bytes_ -= held.copies[held.slabs_taken].bytes();
  held.copies[held.slabs_taken] = {};
  held.slabs.release(held.slabs_taken++);
}

void TableSnapshot::abandon() {
  const std::scoped_lock lock(mutex_);
  for (Held& held : tables_) {
    while (held.slabs_taken < held.slabs.slab_count()) release_slab(held);
  }
}

bool TableSnapshot::is_drained() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(
      tables_, [](const Held& held) { return held.slabs_taken == held.slabs.slab_count(); });
}

void TableSnapshot::preserve(size_t table, std::span<const int64_t> rows) {
  const std::scoped_lock lock(mutex_);
  Held& held = tables_[table];
  const SlabList& slabs = held.slabs;
  int64_t added_bytes = 0;
  for (const int64_t row : rows) {
    if (row >= slabs.rows() || slabs.slab_of(row) < held.slabs_taken) continue;
    Copies& copies = held.copies[slabs.slab_of(row)];
    if (!copies.numbers.empty() && copies.numbers[slabs.offset_of(row)] != 0) continue;

    added_bytes -= copies.bytes();
    copies.numbers.resize(std::min(slabs.rows_per_slab(), slabs.rows()));
    copies.versions.push_back(slabs.version(row));
    copies.numbers[slabs.offset_of(row)] = static_cast<uint16_t>(copies.versions.size());
    const float* values = slabs.values(row);
    copies.values.insert(copies.values.end(), values, values + slabs.shape().floats());
    added_bytes += copies.bytes();
  }
  copy_bytes_ += added_bytes;
}

}  // namespace edl
