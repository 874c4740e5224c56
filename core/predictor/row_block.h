#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "core/base/random.h"
#include "core/predictor/page_vector.h"

namespace edl {

/// GCC drops the calls of a function that does nothing but `__builtin_prefetch`. It keeps this.
inline void prefetch_line(const void* address) { asm volatile("prefetcht0 (%0)" : : "r"(address)); }

/// Rows of one table in the order in which they were added. Each id lies right before its weights,
/// so that finding a row and reading it touch one page.
class RowList {
 public:
  /// Only a table whose rows expire needs their versions.
  RowList(int64_t dim, bool has_versions) : dim_(dim), has_versions_(has_versions) {}

  void reserve(size_t rows);
  void add(uint64_t id, int64_t version, std::span<const float> weights);
  void add(const RowList& from, size_t row) {
    add(from.id(row), from.version(row), from.weights(row));
  }
  /// An empty list for the same table.
  [[nodiscard]] RowList like() const { return {dim_, has_versions_}; }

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

/// Rows that never change, sorted by the hashes of their ids. The index is where each range of
/// hashes starts, which takes one or two bytes a row.
class RowBlock {
 public:
  static RowBlock sorted(const RowList& rows);
  /// The rows of both blocks that changed after version `last_expired`. For one id, `newer` wins.
  static RowBlock merged(const RowBlock& older, const RowBlock& newer, int64_t last_expired);

  [[nodiscard]] const RowList& rows() const { return rows_; }
  [[nodiscard]] int64_t bytes() const;

  [[nodiscard]] std::optional<size_t> find(uint64_t id) const {
    const size_t range = range_of(id);
    for (size_t row = starts_[range]; row < starts_[range + 1]; ++row) {
      if (rows_.id(row) == id) return row;
    }
    return std::nullopt;
  }

  /// Starts to load the entry of the index that `find` and `prefetch_ids` read.
  void prefetch_index(uint64_t id) const { prefetch_line(&starts_[range_of(id)]); }

  /// Starts to load the ids that `find` compares with `id`.
  void prefetch_ids(uint64_t id) const {
    const size_t range = range_of(id);
    for (size_t row = starts_[range]; row < starts_[range + 1]; ++row)
      prefetch_line(rows_.address(row));
  }

 private:
  explicit RowBlock(RowList sorted_rows);

  [[nodiscard]] size_t range_of(uint64_t id) const { return mix_bits(id) >> shift_; }

  RowList rows_;
  unsigned shift_;
  PageVector<uint32_t> starts_;  // The first row of each range, and then the number of rows.
};

}  // namespace edl
