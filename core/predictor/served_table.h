#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/checkpoint/digest.h"
#include "core/checkpoint/manifest.h"
#include "core/predictor/row_block.h"

namespace edl {

/// One version of an embedding table, for reading. Its ids are divided into partitions, each with
/// two immutable blocks of rows: a large base, and a small block of the rows that changed after the
/// base was built. A copy of the table shares the blocks, so a new version costs only its changes.
/// Compaction joins the two blocks of one partition at a time, and so needs little extra memory.
class ServedTable {
 public:
  static constexpr size_t partition_count = 16;

  /// New and changed rows, collected for `apply`.
  class Changes {
   public:
    explicit Changes(const StoredTable& stored);
    void reserve(int64_t rows);
    void add(const RowBatch& batch);

   private:
    friend class ServedTable;
    std::vector<RowList> partitions_;
  };

  /// A table with no rows. `stored` is a checkpoint's description of the table.
  explicit ServedTable(const StoredTable& stored);

  /// Whether a later checkpoint's table has this `dim`, and agrees on whether rows can expire.
  [[nodiscard]] bool is_compatible_with(const StoredTable& stored) const;
  /// Adds or replaces rows, and drops those that last changed at or before `last_expired`, which is
  /// a model version (a count of training steps).
  void apply(Changes changes, int64_t last_expired);

  /// Whether replaced and expired rows, or the small blocks, take enough room to compact.
  [[nodiscard]] bool needs_compaction() const;
  /// Joins a partition's two blocks, and returns the bytes of the new block.
  int64_t compact(size_t partition);

  /// Empty for an id with no row.
  [[nodiscard]] std::span<const float> find(uint64_t id) const;
  /// `find` reads an id's index entry and then its row. These two functions prefetch one each.
  void prefetch_index(uint64_t id) const {
    const Partition& partition = partitions_[partition_of(id)];
    partition.base->prefetch_index(id);
    partition.changed->prefetch_index(id);
  }
  void prefetch_row(uint64_t id) const {
    const Partition& partition = partitions_[partition_of(id)];
    partition.base->prefetch_row(id);
    partition.changed->prefetch_row(id);
  }

  [[nodiscard]] int64_t dim() const { return dim_; }
  /// A checksum of the live rows: their count and their hash.
  [[nodiscard]] const RowChecksum& sum() const { return sum_; }
  [[nodiscard]] int64_t bytes() const;

 private:
  struct Partition {
    std::shared_ptr<const RowBlock> base;
    std::shared_ptr<const RowBlock> changed;
  };

  /// A block is sorted by the high bits of its ids' hashes, so the low bits choose the partition.
  static size_t partition_of(uint64_t id) { return mix_bits(id) % partition_count; }
  /// Updates `sum_` for the rows that `fresh` adds or replaces, and for those that expire.
  void update_sum(const Partition& partition, const RowBlock& fresh, int64_t last_expired);

  int64_t dim_;
  bool expires_;
  int64_t last_expired_ = INT64_MIN;  // `find` ignores rows unchanged since this version.
  RowChecksum sum_;
  std::shared_ptr<const RowBlock> empty_;  // Stands in for every block that has no rows.
  std::array<Partition, partition_count> partitions_;
};

}  // namespace edl
