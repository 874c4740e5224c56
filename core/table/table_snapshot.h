#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "core/table/row_batch.h"
#include "core/table/row_store.h"

namespace edl {

/// The rows of a shard's embedding tables at one moment, for a writer thread to save. A
/// snapshot shares the tables' slabs (blocks of rows), and a training step copies a row aside
/// before it first changes that row. Copying whole slabs would cost too much, since one step's ids
/// are scattered over nearly all of them.
class TableSnapshot {
 public:
  struct Source {
    std::string name;
    const RowStore& rows;
    const RowStore& waiting;  // Counts of the ids that have not occurred often enough for a row.
    int64_t expired_row_count = 0;  // All rows dropped so far for going unused too long.
  };

  TableSnapshot(const std::vector<Source>& sources, std::vector<std::string> optimizer_state_names,
                int64_t max_copy_bytes);

  [[nodiscard]] size_t table_count() const { return names_.size(); }
  [[nodiscard]] const std::string& name(size_t table) const { return names_[table]; }
  /// The table's `Source::expired_row_count`.
  [[nodiscard]] int64_t expired(size_t table) const { return expired_[table]; }
  /// `kind` selects `Source::rows` or `Source::waiting`.
  [[nodiscard]] RowShape shape(size_t table, RowKind kind) const {
    return stores_[store_of(table, kind)].slabs.shape();
  }
  [[nodiscard]] int64_t rows(size_t table, RowKind kind) const {
    return stores_[store_of(table, kind)].rows;
  }
  [[nodiscard]] const std::vector<std::string>& optimizer_state_names() const {
    return optimizer_state_names_;
  }

  /// The size of all rows, and of the counts in `Source::waiting`.
  [[nodiscard]] int64_t bytes() const;
  /// The size of the rows and counts that changed after the model version (training step)
  /// `version`. Call this before any `take`.
  [[nodiscard]] int64_t bytes_changed_after(int64_t version);

  /// Gives the writer the table's next rows, in whole slabs, until they reach `min_bytes` or end.
  /// Frees those rows' copies. Later steps do not copy them again.
  [[nodiscard]] RowBatch take(size_t table, int64_t min_bytes, RowKind kind = RowKind::row);
  /// Frees all copies and leaves nothing to take. A writer calls this when it gives up.
  void abandon();

  /// Copies rows aside. The training thread calls this before it changes those rows.
  void preserve(size_t table, RowKind kind, std::span<const int64_t> rows);
  /// Whether the copies have reached their limit, so that steps should wait for the writer.
  [[nodiscard]] bool is_full() const { return copy_bytes_ >= max_copy_bytes_; }
  /// Whether nothing is left to `take`.
  [[nodiscard]] bool is_drained();

 private:
  /// The rows of one slab that were copied aside.
  struct Copies {
    std::vector<uint16_t> numbers;  // Per row of the slab: 1 + its copy's index, or 0 if none.
    std::vector<uint64_t> ids;
    std::vector<int64_t> versions;  // The model version at which each row last changed.
    std::vector<float> values;

    [[nodiscard]] int64_t bytes() const;
  };

  /// The snapshot of one RowStore: a table's rows, or its counts of ids that have no row yet.
  struct StoreSnapshot {
    SlabList slabs;
    int64_t rows = 0;            // How many of the slabs' rows are in use.
    std::vector<Copies> copies;  // Per slab.
    int64_t slabs_taken = 0;

    /// Calls `visit(id, version, values)` for each row that the slab had at the snapshot's moment.
    template <typename Visit>
    void each_row(int64_t slab, const Visit& visit) const;
  };

  static size_t store_of(size_t table, RowKind kind) {
    return (table * row_kinds.size()) + static_cast<size_t>(kind);
  }
  void take_slab(StoreSnapshot& held, RowBatch& batch);
  void release_slab(StoreSnapshot& held);

  /// Guards `copies` and `slabs_taken`. A step changes rows without the lock, but only rows that
  /// have a copy or were taken, and the writer reads neither kind from the slab.
  std::mutex mutex_;
  std::vector<StoreSnapshot> stores_;
  std::vector<std::string> names_;
  std::vector<int64_t> expired_;
  std::vector<std::string> optimizer_state_names_;
  std::atomic<int64_t> copy_bytes_ = 0;
  int64_t max_copy_bytes_;
};

}  // namespace edl
