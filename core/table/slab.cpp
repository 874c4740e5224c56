#include "core/table/slab.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/blob.h"

namespace edl {
namespace {

constexpr int64_t max_slab_bytes = int64_t{512} * 1024;
constexpr int64_t max_slab_rows = 4096;
constexpr int64_t first_slab_rows = 16;

/// A slab is three separate allocations, so that the small ones fill the holes that a table's
/// growing index leaves in the heap.
struct SlabMemory {
  std::vector<uint64_t> ids;
  std::vector<int64_t> versions;
  std::vector<float> floats;
};

float* first_cache_line(std::vector<float>& storage) {
  void* start = storage.data();
  size_t space = storage.size() * sizeof(float);
  return static_cast<float*>(std::align(blob_alignment, 0, start, space));
}

int slab_shift(RowShape shape) {
  const int64_t rows = std::clamp<int64_t>(max_slab_bytes / shape.bytes(), 1, max_slab_rows);
  return std::countr_zero(std::bit_floor(static_cast<uint64_t>(rows)));
}

}  // namespace

Slab::Slab(int64_t rows, RowShape shape) : capacity(rows) {
  const auto owned = std::make_shared<SlabMemory>();
  owned->ids.resize(rows);
  owned->versions.resize(rows);
  owned->floats.resize((rows * shape.floats()) + (blob_alignment / sizeof(float)));
  ids = owned->ids.data();
  versions = owned->versions.data();
  values = first_cache_line(owned->floats);
  memory = owned;
}

SlabList::SlabList(RowShape shape) : shape_(shape), shift_(slab_shift(shape)) {}

int64_t SlabList::bytes() const {
  if (slabs_.empty()) return 0;
  return slab_count() * slabs_.back().capacity * shape_.bytes();
}

void SlabList::occupy(int64_t row, uint64_t row_id) {
  if (row == rows_) add_row();
  id(row) = row_id;
  version(row) = 0;
}

void SlabList::add_row() {
  if (slab_of(rows_) == slab_count()) {
    const int64_t capacity =
        slabs_.empty() ? std::min(first_slab_rows, rows_per_slab()) : rows_per_slab();
    slabs_.emplace_back(capacity, shape_);
  } else if (offset_of(rows_) == slabs_.back().capacity) {
    const Slab full = std::exchange(slabs_.back(), Slab(2 * rows_, shape_));
    std::copy_n(full.ids, rows_, slabs_.back().ids);
    std::copy_n(full.versions, rows_, slabs_.back().versions);
    std::copy_n(full.values, rows_ * shape_.floats(), slabs_.back().values);
  }
  ++rows_;
}

}  // namespace edl
