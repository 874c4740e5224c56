// Maps an embedding table's ids to row numbers by extendible hashing. The index is made of parts:
// hash maps that split in two when full. A directory finds an id's part from the id's position, a
// 32-bit number derived from its hash.
#include "core/table/row_index.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/base/error.h"
#include "core/base/random.h"

namespace edl {
namespace {

/// Five ids, their row numbers and a count fill a cache line of 64 bytes.
constexpr uint32_t ids_per_line = 5;
/// The highest average load of a line. At a higher load, many lookups would read a second line.
constexpr size_t max_mean_line_load = 4;
constexpr size_t lines_per_full_part = 4096;
/// How far prefetches run ahead of the lookups, in ids.
constexpr size_t index_lookahead = 24;
/// Bounds the directory when ids crowd into one part. That part then grows instead of splitting.
constexpr size_t max_directory_per_part = 16;

/// An id's position in [0, 2^32), from its hash's low half (the high half picks its parameter
/// server). With uniform positions all parts would fill up and split in the same few steps. The
/// curve (4u - u²) / 3 makes one end twice as dense as the other, which spreads the splits out.
uint64_t position_of_hash(uint64_t hash) {
  const uint64_t uniform = hash & 0xFFFFFFFFU;
  return ((4 * uniform) - ((uniform * uniform) >> 32U)) / 3;
}

}  // namespace

/// A bucket of one cache line, so a lookup has one cache miss where a general hash map has two.
struct alignas(64) RowIndex::Line {
  std::array<uint64_t, ids_per_line> ids{};
  std::array<uint32_t, ids_per_line> rows{};
  uint32_t count = 0;

  /// The id's slot in this line, or `count` if it is absent. There is no branch to mispredict.
  [[nodiscard]] uint32_t slot_of(uint64_t id) const {
    uint32_t matches = 1U << count;
#pragma GCC unroll 5
    for (uint32_t i = 0; i < ids_per_line; ++i) matches |= static_cast<uint32_t>(ids[i] == id) << i;
    return std::countr_zero(matches);
  }

  void append(uint64_t id, uint32_t row) {
    ids[count] = id;
    rows[count++] = row;
  }

  /// Removes the id in `slot`, and returns its row.
  uint32_t remove(uint32_t slot) {
    ids[slot] = ids[--count];
    return std::exchange(rows[slot], rows[count]);
  }
};

/// One hash map. An id lies in its home line or, if that was full, in the next line with room.
struct RowIndex::Part {
  Blob memory;
  std::span<Line> lines;  // The count is a power of two, or zero before the first id.
  size_t size = 0;
  unsigned depth = 0;  // How many leading bits the positions of its ids share.

  /// An id's first line, from bits of the hash that barely affect its server and its position.
  [[nodiscard]] size_t home(uint64_t hash) const { return (hash >> 32U) & (lines.size() - 1); }

  /// Probes from `line` for the line that holds the id, or else for the first line with room.
  [[nodiscard]] size_t line_for(uint64_t id, size_t line) const {
    while (lines[line].slot_of(id) == ids_per_line) line = (line + 1) & (lines.size() - 1);
    return line;
  }

  uint32_t insert(uint64_t id, uint32_t row) {
    Line& line = lines[line_for(id, home(mix_bits(id)))];
    const uint32_t slot = line.slot_of(id);
    if (slot < line.count) return line.rows[slot];
    line.append(id, row);
    ++size;
    return row;
  }

  /// Removes the id and returns its row. A lookup stops at a line with room, so an id that has
  /// probed past the gap left behind moves back into that gap, and leaves a gap of its own.
  uint32_t erase(uint64_t id) {
    const size_t mask = lines.size() - 1;
    size_t gap = line_for(id, home(mix_bits(id)));
    bool was_full = lines[gap].count == ids_per_line;
    const uint32_t row = lines[gap].remove(lines[gap].slot_of(id));
    for (size_t next = (gap + 1) & mask; was_full; next = (next + 1) & mask) {
      Line& line = lines[next];
      was_full = line.count == ids_per_line;
      for (uint32_t slot = 0; slot < line.count; ++slot) {
        const uint64_t other = line.ids[slot];
        if (((next - home(mix_bits(other))) & mask) < ((next - gap) & mask)) continue;
        lines[gap].append(other, line.remove(slot));
        gap = next;
        break;
      }
    }
    --size;
    return row;
  }
};

RowIndex::RowIndex(std::shared_ptr<Allocator> long_lived)
    : long_lived_(std::move(long_lived)), parts_(1), directory_(1) {}
RowIndex::RowIndex(RowIndex&& other) noexcept = default;
RowIndex& RowIndex::operator=(RowIndex&& other) noexcept = default;
RowIndex::~RowIndex() = default;

RowIndex::Part RowIndex::empty_part(size_t lines, unsigned depth) const {
  // A full-size part splits and keeps its memory, so it uses `long_lived_`, the allocator for
  // memory that lives as long as the index.
  HeapAllocator heap;
  const Blob memory =
      (lines == lines_per_full_part ? *long_lived_ : heap).allocate(lines * sizeof(Line));
  std::ranges::uninitialized_value_construct(memory.as<Line>());
  return {.memory = memory, .lines = memory.as<Line>(), .depth = depth};
}

// The directory is indexed by the leading `depth_` bits of a position.
uint32_t RowIndex::part_of(uint64_t hash) const {
  return directory_[position_of_hash(hash) >> (32 - depth_)];
}

void RowIndex::find(std::span<const uint64_t> ids, std::span<int64_t> rows) const {
  if (next_unused_row_ == 0) {
    std::ranges::fill(rows, absent);
    return;
  }
  // Between an id's prefetch and its lookup, its entry in `rows` holds its part and its line.
  for (size_t next = 0; next < ids.size() + index_lookahead; ++next) {
    if (next < ids.size()) {
      const uint64_t hash = mix_bits(ids[next]);
      const uint64_t part = part_of(hash);
      const size_t home = parts_[part].home(hash);
      __builtin_prefetch(&parts_[part].lines[home]);
      rows[next] = static_cast<int64_t>((part << 32U) | home);
    }
    if (next >= index_lookahead) {
      const size_t due = next - index_lookahead;
      const Part& part = parts_[rows[due] >> 32U];
      const Line& line = part.lines[part.line_for(ids[due], static_cast<uint32_t>(rows[due]))];
      const uint32_t slot = line.slot_of(ids[due]);
      const int64_t row = line.rows[slot];
      rows[due] = slot < line.count ? row : absent;
    }
  }
}

// Gives a row to each id whose entry in `rows` is `absent`, and leaves the other entries alone.
void RowIndex::insert(std::span<const uint64_t> ids, std::span<int64_t> rows) {
  if (next_unused_row_ == 0 && !ids.empty()) parts_[0] = empty_part(/*lines=*/1, /*depth=*/0);
  for (size_t next = 0; next < ids.size() + index_lookahead; ++next) {
    if (next < ids.size() && rows[next] == absent) {
      const uint64_t hash = mix_bits(ids[next]);
      const Part& part = parts_[part_of(hash)];
      __builtin_prefetch(&part.lines[part.home(hash)]);
    }
    if (next >= index_lookahead && rows[next - index_lookahead] == absent) {
      rows[next - index_lookahead] = insert_one(ids[next - index_lookahead]);
    }
  }
}

int64_t RowIndex::insert_one(uint64_t id) {
  const int64_t free_row = free_rows_.empty() ? next_unused_row_ : free_rows_.back();
  if (free_row > UINT32_MAX) {
    throw UserError({.code = "server_memory",
                     .message = "a table has 4,294,967,296 rows on one server, which is the limit",
                     .hint = "add servers, or bound the table with `hash_buckets`"});
  }
  const uint32_t part = part_of(mix_bits(id));
  const int64_t row = parts_[part].insert(id, static_cast<uint32_t>(free_row));
  if (row == next_unused_row_) {
    ++next_unused_row_;
  } else if (row == free_row) {
    free_rows_.pop_back();
  }
  if (parts_[part].size >= max_mean_line_load * parts_[part].lines.size()) make_room(part);
  return row;
}

void RowIndex::erase(uint64_t id) { free_rows_.push_back(parts_[part_of(mix_bits(id))].erase(id)); }

void RowIndex::make_room(uint32_t part) {
  Part& crowded = parts_[part];
  const std::vector<Line> lines(crowded.lines.begin(), crowded.lines.end());
  const bool can_split =
      crowded.depth < depth_ || directory_.size() < max_directory_per_part * parts_.size();
  if (lines.size() >= lines_per_full_part && can_split) {
    std::ranges::fill(crowded.lines, Line());
    crowded.size = 0;
    ++crowded.depth;
    add_sibling(part);
  } else {
    crowded = empty_part(2 * lines.size(), crowded.depth);
  }
  for (const Line& line : lines) {
    for (uint32_t i = 0; i < line.count; ++i) {
      parts_[part_of(mix_bits(line.ids[i]))].insert(line.ids[i], line.rows[i]);
    }
  }
}

// Adds an empty part, which takes over the upper half of the directory entries of `part`.
void RowIndex::add_sibling(uint32_t part) {
  const unsigned depth = parts_[part].depth;
  if (depth > depth_) {
    std::vector<uint32_t> doubled(2 * directory_.size());
    for (size_t entry = 0; entry < doubled.size(); ++entry) doubled[entry] = directory_[entry / 2];
    directory_ = std::move(doubled);
    depth_ = depth;
  }
  const int64_t entries = int64_t{1} << (depth_ - depth);
  std::fill_n(std::ranges::find(directory_, part) + entries, entries, parts_.size());
  parts_.push_back(empty_part(parts_[part].lines.size(), depth));
}

int64_t RowIndex::bytes() const {
  size_t lines = 0;
  for (const Part& part : parts_) lines += part.lines.size();
  return static_cast<int64_t>((lines * sizeof(Line)) + (free_rows_.capacity() * sizeof(uint32_t)));
}

}  // namespace edl
