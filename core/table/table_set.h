// core/table: embedding tables in a server's memory: rows by id, their updates and snapshots. It
// may use the optimizers, and touches no file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/base/thread_pool.h"
#include "core/optim/optimizer.h"
#include "core/schema/state_layout.h"
#include "core/table/row_merge.h"
#include "core/table/table.h"
#include "core/table/table_snapshot.h"

namespace edl {

/// The shard that holds an id's rows.
constexpr int shard_of_id(uint64_t id, int shards) {
  return static_cast<int>(((mix_bits(id) >> 32U) * static_cast<uint64_t>(shards)) >> 32U);
}

/// The ids of all tables, table after table, and how many each table has.
struct RowRequest {
  std::span<const uint64_t> ids;
  std::span<const uint32_t> counts;
};

/// One minibatch's gradient of the rows, and the weight (`share`) that it has in a step.
struct RowGradient {
  RowRequest request;
  std::span<const float> rows;
  float share = 1;
  /// How often each id occurs in the minibatch. May be empty unless a table has a `min_count`
  /// (the occurrences that an id needs to get a row) over 1.
  std::span<const uint32_t> occurrences;
};

/// One shard's part of every embedding table. It belongs to one thread, and only its snapshots may
/// go to other threads. With a `pool`, tables are read and updated in parallel, with bit-identical
/// results.
class TableSet {
 public:
  TableSet(std::vector<TableSpec> tables, std::shared_ptr<const Optimizer> optimizer, uint64_t seed,
           ThreadPool* pool = nullptr);

  /// Reading never adds a row. An unseen id's initial value is a function of (seed, table, id).
  void read(const RowRequest& request, RowReadOptions how, std::span<float> rows) const;

  /// Applies step number `version`, counted from 1, using the weighted sum of `gradients`, added in
  /// order. A gradient's ids are distinct within each table. An id gains a row at its table's
  /// `min_count`, and may lose it (expire) when long unused. Frozen tables are left alone.
  void apply(std::span<const RowGradient> gradients, const UpdateStep& step, int64_t version);
  void apply(const RowRequest& request, std::span<const float> rows, const UpdateStep& step,
             int64_t version) {
    const RowGradient only{.request = request, .rows = rows};
    apply({&only, 1}, step, version);
  }

  /// Adds rows from a checkpoint, before the first step. The version of a row's last update
  /// defaults to 0, and its optimizer state to the initial values. Skips any id that already has a
  /// row, and returns one such id. `kind` tells real rows from the counts of ids that have not yet
  /// occurred often enough to get a row.
  [[nodiscard]] std::optional<uint64_t> insert(size_t table, const RowBatch& rows,
                                               RowKind kind = RowKind::row);
  /// Restores a table's count of expired rows from a checkpoint.
  void set_expired(size_t table, int64_t rows) { tables_.at(table).set_expired(rows); }

  /// Taking a snapshot is quick: rows are copied only when they are about to change. The copies are
  /// capped, by default at a tenth of `bytes()`. The snapshot may outlive the tables.
  [[nodiscard]] std::shared_ptr<TableSnapshot> snapshot(
      std::optional<int64_t> max_copy_bytes = std::nullopt);

  /// True while a live snapshot's copies are at their cap. Put off `apply` until this is false.
  [[nodiscard]] bool snapshot_is_full() const;

  [[nodiscard]] std::vector<int64_t> row_counts(RowKind kind = RowKind::row) const;
  [[nodiscard]] std::vector<int64_t> expired_counts() const;
  /// The memory in use, including the indexes from id to row.
  [[nodiscard]] int64_t bytes() const;

 private:
  class SplitRequest;                  // A RowRequest, divided by table.
  using Family = std::vector<size_t>;  // Tables with the same ids, which share one lookup.

  struct alignas(64) ThreadScratch {
    RowMerge merge;             // Sums several gradients by id.
    std::vector<int64_t> rows;  // The row number of each requested id.
  };

  [[nodiscard]] std::vector<Family> families(std::span<const SplitRequest> requests) const;
  void for_each_family(std::span<const SplitRequest> requests,
                       const std::function<void(const Family&, ThreadScratch&)>& visit) const;
  static std::span<const uint64_t> merged_ids(std::span<const SplitRequest> requests, size_t table,
                                              RowMerge& merge);
  void step_table(size_t table, const TableGradient& gradient, const UpdateStep& step,
                  int64_t version);

  std::shared_ptr<const Optimizer> optimizer_;
  std::vector<Table> tables_;
  /// Owning pointers, so that a step can lock a snapshot's mutex even after the checkpoint writer
  /// has dropped it. Only that lock orders the writer's last reads before the step's changes.
  std::vector<std::shared_ptr<TableSnapshot>> snapshots_;
  ThreadPool* pool_;
  mutable std::vector<ThreadScratch> scratch_;
};

}  // namespace edl
