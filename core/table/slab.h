// The memory of an embedding table's rows. A row's version is the model version of its last change.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/base/blob.h"

namespace edl {

/// The version of a removed row. It lies in the future, so the expiry of old rows skips the row.
inline constexpr int64_t vacant_version = INT64_MAX;

/// A row is `dim` weights and then `dim` floats per state variable of the optimizer.
struct RowShape {
  int64_t dim = 0;
  int64_t state_variables = 0;

  [[nodiscard]] int64_t floats() const { return dim * (1 + state_variables); }
  /// The size of a row, including its id and its version.
  [[nodiscard]] int64_t bytes() const { return (4 * floats()) + 16; }
};

/// Room for a fixed number of rows, each with its id and version. Copies of a Slab share `memory`.
/// The raw pointers into `memory` save an indirection when finding a row.
struct Slab {
  Slab() = default;
  Slab(int64_t rows, RowShape shape, Allocator& allocator);

  int64_t capacity = 0;
  uint64_t* ids = nullptr;
  int64_t* versions = nullptr;
  float* values = nullptr;  // Starts on a cache line.
  Blob memory;
};

/// A growing array of rows, held in slabs. Some rows may be vacant. A copy shares the slabs.
class SlabList {
 public:
  /// `long_lived` allocates the full-size slabs, which are never reallocated. The heap holds a
  /// smaller slab.
  SlabList(RowShape shape, std::shared_ptr<Allocator> long_lived);

  [[nodiscard]] RowShape shape() const { return shape_; }
  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t rows_per_slab() const { return int64_t{1} << shift_; }
  [[nodiscard]] int64_t slab_count() const { return std::ssize(slabs_); }
  [[nodiscard]] int64_t bytes() const;

  [[nodiscard]] int64_t slab_of(int64_t row) const { return row >> shift_; }
  /// The row's index within its slab.
  [[nodiscard]] int64_t offset_of(int64_t row) const { return row & (rows_per_slab() - 1); }

  [[nodiscard]] uint64_t& id(int64_t row) const { return holder(row).ids[offset_of(row)]; }
  [[nodiscard]] int64_t& version(int64_t row) const { return holder(row).versions[offset_of(row)]; }
  [[nodiscard, gnu::always_inline]] float* values(int64_t row) const {
    return holder(row).values + (offset_of(row) * shape_.floats());
  }

  /// Whether a row was removed, or is the one after the last.
  [[nodiscard]] bool is_vacant(int64_t row) const {
    return row == rows_ || version(row) == vacant_version;
  }
  /// Gives a vacant row to an id, for the caller to fill. Rows of the first slab may move.
  void occupy(int64_t row, uint64_t row_id);

  /// Drops a slab whose rows this list will not use again. Copies of the list keep the slab.
  void release(int64_t slab) { slabs_[slab] = {}; }

 private:
  [[nodiscard]] Slab make_slab(int64_t rows) const;
  void add_row();
  [[nodiscard]] const Slab& holder(int64_t row) const { return slabs_[slab_of(row)]; }

  RowShape shape_;
  int shift_;  // log2 of the rows in a full-size slab.
  std::shared_ptr<Allocator> long_lived_;
  int64_t rows_ = 0;
  /// The first slab starts small and doubles, so that a small table is cheap.
  std::vector<Slab> slabs_;
};

}  // namespace edl
