#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/blob.h"

namespace edl {

/// Maps ids to row numbers by extendible hashing: the index is made of parts, which are hash maps
/// of bounded size, and a full part splits in two. So an insertion rehashes at most one part.
/// An id's position is a 32-bit number derived from its hash. A part holds a range of positions.
class RowIndex {
 public:
  static constexpr int64_t absent = -1;

  /// `long_lived` allocates the parts of the maximum size, which keep their memory when they split
  /// and so live as long as the index. Smaller parts are on the heap.
  explicit RowIndex(std::shared_ptr<Allocator> long_lived = std::make_shared<HeapAllocator>());
  RowIndex(RowIndex&& other) noexcept;
  RowIndex& operator=(RowIndex&& other) noexcept;
  ~RowIndex();

  /// Sets each of `rows` to its id's row, or to `absent`.
  void find(std::span<const uint64_t> ids, std::span<int64_t> rows) const;

  /// Fills each entry of `rows` that is `absent` with its id's row. A new id gets the row
  /// number that was freed last or, if none is free, the next unused number, counting from 0.
  void insert(std::span<const uint64_t> ids, std::span<int64_t> rows);

  /// Removes an id that is present, and frees its row number.
  void erase(uint64_t id);

  [[nodiscard]] int64_t size() const { return next_unused_row_ - std::ssize(free_rows_); }
  [[nodiscard]] int64_t bytes() const;

 private:
  struct Line;  // A bucket of a hash map, the size of a cache line.
  struct Part;

  [[nodiscard]] uint32_t part_of(uint64_t hash) const;
  /// `depth` is how many leading bits the positions of the part's ids share.
  [[nodiscard]] Part empty_part(size_t lines, unsigned depth) const;
  int64_t insert_one(uint64_t id);
  void make_room(uint32_t part);
  /// Adds an empty part, which takes the upper half of the positions of `part`.
  void add_sibling(uint32_t part);

  std::shared_ptr<Allocator> long_lived_;
  std::vector<Part> parts_;
  /// Part numbers, by the first `depth_` bits of an id's position.
  std::vector<uint32_t> directory_;
  unsigned depth_ = 0;
  int64_t next_unused_row_ = 0;  // How many row numbers have been given out, free ones included.
  std::vector<uint32_t> free_rows_;
};

}  // namespace edl
