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
/// a large block of rows and a small block of the rows that changed since. A copy shares the
/// blocks, so a new version costs only its changes. Compaction joins the two blocks of one
/// partition at a time, and so needs little room.
class ServedTable {
 public:
  static constexpr size_t partition_count = 16;

  /// Rows on their way into a table.
  class Changes {
   public:
    explicit Changes(const StoredTable& stored);
    void reserve(int64_t rows);
    void add(const RowBatch& batch);

   private:
    friend class ServedTable;
    std::vector<RowList> partitions_;
  };

  /// A table with no rows.
  explicit ServedTable(const StoredTable& stored);

  /// Whether a later checkpoint's table has rows of the same form.
  [[nodiscard]] bool can_become(const StoredTable& stored) const;
  /// Adds or replaces rows, and drops those that last changed at `last_expired` or before.
  void apply(Changes changes, int64_t last_expired);

  /// Whether replaced and expired rows, or the small blocks, take enough room to compact.
  [[nodiscard]] bool needs_compaction() const;
  /// Joins a partition's two blocks, and returns the bytes of the new block.
  int64_t compact(size_t partition);

  /// Empty for an id with no row.
  [[nodiscard]] std::span<const float> find(uint64_t id) const;
  /// These start to load what `find` reads first, and what it reads next.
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
  [[nodiscard]] const RowSum& sum() const { return sum_; }
  [[nodiscard]] int64_t bytes() const;

 private:
  struct Partition {
    std::shared_ptr<const RowBlock> base;
    std::shared_ptr<const RowBlock> changed;
  };

  /// A block is sorted by the high bits of the hashes, so the low ones choose the partition.
  static size_t partition_of(uint64_t id) { return mix_bits(id) % partition_count; }
  void update_sum(const Partition& partition, const RowBlock& fresh, int64_t last_expired);

  int64_t dim_;
  bool expires_;
  int64_t last_expired_ = INT64_MIN;  // Blocks may still hold rows this old, which are not found.
  RowSum sum_;                        // The count and the hash of the live rows.
  std::shared_ptr<const RowBlock> empty_;
  std::array<Partition, partition_count> partitions_;
};

}  // namespace edl
