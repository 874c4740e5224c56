#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "core/base/prefetch.h"
#include "core/base/random.h"
#include "core/predictor/page_vector.h"

namespace edl {

/// Rows of one embedding table, in the order in which they were added. Each id lies right before
/// its weights, so that finding a row and reading it touch one memory page.
class RowList {
 public:
  /// A row's version is the model version at which it last changed. Only a table whose rows expire
  /// needs `has_versions`.
  RowList(int64_t dim, bool has_versions) : dim_(dim), has_versions_(has_versions) {}

  void reserve(size_t rows);
  void add(uint64_t id, int64_t version, std::span<const float> weights);
  void add(const RowList& from, size_t row) {
    add(from.id(row), from.version(row), from.weights(row));
  }
  /// An empty list with the same `dim` and `has_versions`.
  [[nodiscard]] RowList empty_like() const { return {dim_, has_versions_}; }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] int64_t bytes() const;
  [[nodiscard]] const float* address(size_t row) const {
    return floats_.data() + (row * (id_floats + dim_));
  }
  [[nodiscard]] uint64_t id(size_t row) const {
    uint64_t id = 0;
    std::memcpy(&id, address(row), sizeof id);
    return id;
  }
  /// Without versions, a row is newer than any version, and so never expires.
  [[nodiscard]] int64_t version(size_t row) const {
    return has_versions_ ? versions_[row] : INT64_MAX;
  }
  [[nodiscard]] std::span<const float> weights(size_t row) const {
    return {address(row) + id_floats, static_cast<size_t>(dim_)};
  }

 private:
  static constexpr size_t id_floats = sizeof(uint64_t) / sizeof(float);

  int64_t dim_;
  bool has_versions_;
  size_t size_ = 0;
  PageVector<int64_t> versions_;
  PageVector<float> floats_;  // [rows, id_floats + dim]
};

/// An immutable set of rows, sorted by the hashes of their ids. Its index has one cache line for
/// each range of hashes. The index takes two to four bytes a row, and nearly always gives a row's
/// exact position.
class RowBlock {
 public:
  static RowBlock sorted(const RowList& rows);
  /// The rows of both blocks that changed after version `last_expired`. For one id, `newer` wins.
  static RowBlock merged(const RowBlock& older, const RowBlock& newer, int64_t last_expired);

  [[nodiscard]] const RowList& rows() const { return rows_; }
  [[nodiscard]] int64_t bytes() const;

  [[nodiscard]] std::optional<size_t> find(uint64_t id) const {
    for (size_t row = first_candidate(id); row < rows_.size(); ++row) {
      if (rows_.id(row) == id) return row;
      if (mix_bits(rows_.id(row)) > mix_bits(id)) break;
    }
    return std::nullopt;
  }

  /// Starts to load the line of the index that `find` and `prefetch_row` read.
  void prefetch_index(uint64_t id) const { prefetch_line(&ranges_[mix_bits(id) >> shift_]); }

  /// Starts to load both ends of the row that `find` reads first.
  void prefetch_row(uint64_t id) const {
    const size_t row = first_candidate(id);
    if (row >= rows_.size()) return;
    prefetch_line(rows_.address(row));
    prefetch_line(&rows_.weights(row).back());
  }

 private:
  /// The rows whose hashes have the same leading bits. A row's tag is the next 8 bits of its hash.
  struct alignas(64) Range {
    /// The tags of the range's first 48 rows, which ascend. Unused entries are 255.
    std::array<uint8_t, 48> tags{};
    uint32_t first_row = 0;
  };

  explicit RowBlock(RowList sorted_rows);

  [[nodiscard]] uint8_t tag_of(uint64_t hash) const { return hash >> (shift_ - 8); }

  /// The row at which to start searching for `id`, or `rows_.size()` if the tags rule `id` out.
  [[nodiscard]] size_t first_candidate(uint64_t id) const {
    if (rows_.size() == 0) return 0;
    const uint64_t hash = mix_bits(id);
    const Range& range = ranges_[hash >> shift_];
    const uint8_t tag = tag_of(hash);
    uint8_t smaller = 0;  // Counted without a branch, in vector instructions.
    for (const uint8_t other : range.tags) smaller += other < tag ? 1 : 0;
    if (smaller < range.tags.size() && range.tags[smaller] != tag) return rows_.size();
    return range.first_row + smaller;
  }

  RowList rows_;
  unsigned shift_;  // A hash shifted right by this is the number of its range.
  PageVector<Range> ranges_;
};

}  // namespace edl
