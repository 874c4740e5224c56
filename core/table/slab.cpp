// The memory of an embedding table's rows, in slabs: blocks of a power-of-two number of rows. The
// first slab starts small on the heap, and doubles. Full-size slabs live as long as the table, so
// they have an allocator of their own (`long_lived`), which may pack them into huge pages.
// A row's version is the model version of its last change.
#include "core/table/slab.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/shape.h"

namespace edl {
namespace {

constexpr int64_t max_slab_bytes = int64_t{512} * 1024;
constexpr int64_t max_slab_rows = 4096;
constexpr int64_t first_slab_rows = 16;

/// log2 of the number of rows in a full-size slab.
int slab_shift(RowShape shape) {
  const int64_t rows = std::clamp<int64_t>(max_slab_bytes / shape.bytes(), 1, max_slab_rows);
  return std::countr_zero(std::bit_floor(static_cast<uint64_t>(rows)));
}

}  // namespace

Slab::Slab(int64_t rows, RowShape shape, Allocator& allocator) : capacity(rows) {
  const int64_t floats = rows * shape.floats();
  const int64_t value_bytes = round_up(floats * int64_t{sizeof(float)}, sizeof(uint64_t));
  memory = allocator.allocate(value_bytes + (rows * (sizeof(uint64_t) + sizeof(int64_t))));
  std::ranges::fill(memory.as<std::byte>(), std::byte{0});
  values = reinterpret_cast<float*>(memory.data());
  ids = reinterpret_cast<uint64_t*>(memory.data() + value_bytes);
  versions = reinterpret_cast<int64_t*>(ids + rows);
}

SlabList::SlabList(RowShape shape, std::shared_ptr<Allocator> long_lived)
    : shape_(shape), shift_(slab_shift(shape)), long_lived_(std::move(long_lived)) {}

Slab SlabList::make_slab(int64_t rows) const {
  HeapAllocator heap;
  return {rows, shape_, rows == rows_per_slab() ? *long_lived_ : heap};
}

int64_t SlabList::bytes() const {
  if (slabs_.empty()) return 0;
  return slab_count() * slabs_.back().capacity * shape_.bytes();
}

// Gives `row`, which is vacant or just past the last of the `rows_` rows, to the id `row_id`.
void SlabList::occupy(int64_t row, uint64_t row_id) {
  if (row == rows_) add_row();
  id(row) = row_id;
  version(row) = 0;
}

void SlabList::add_row() {
  if (slab_of(rows_) == slab_count()) {
    const int64_t capacity =
        slabs_.empty() ? std::min(first_slab_rows, rows_per_slab()) : rows_per_slab();
    slabs_.push_back(make_slab(capacity));
  } else if (offset_of(rows_) == slabs_.back().capacity) {
    const Slab full = std::exchange(slabs_.back(), make_slab(2 * rows_));
    std::copy_n(full.ids, rows_, slabs_.back().ids);
    std::copy_n(full.versions, rows_, slabs_.back().versions);
    std::copy_n(full.values, rows_ * shape_.floats(), slabs_.back().values);
  }
  ++rows_;
}

}  // namespace edl
