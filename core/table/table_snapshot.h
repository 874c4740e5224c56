#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "core/table/row_batch.h"
#include "core/table/slab.h"

namespace edl {

/// The rows as they were at one moment, for another thread to write out. A snapshot shares the
/// tables' slabs, and a step copies a row aside before it first changes that row. Copying whole
/// slabs would cost too much, since one step's ids are scattered over nearly all of them.
class TableSnapshot {
 public:
  struct Source {
    std::string name;
    SlabList slabs;
  };

  TableSnapshot(std::vector<Source> sources, std::vector<std::string> variable_names,
                int64_t max_copy_bytes);

  [[nodiscard]] size_t table_count() const { return tables_.size(); }
  [[nodiscard]] const std::string& name(size_t table) const { return tables_[table].name; }
  [[nodiscard]] RowShape shape(size_t table) const { return tables_[table].slabs.shape(); }
  [[nodiscard]] int64_t rows(size_t table) const { return tables_[table].slabs.rows(); }
  [[nodiscard]] const std::vector<std::string>& variable_names() const { return variable_names_; }

  /// Gives the writer the table's next rows, in whole slabs, until they reach `min_bytes` or end.
  /// Frees the copies of those rows, which steps then no longer copy.
  [[nodiscard]] RowBatch take(size_t table, int64_t min_bytes);
  /// Frees all copies and leaves nothing to take. A writer calls this when it gives up.
  void abandon();

  /// Copies rows aside. The training thread calls this before it changes them.
  void preserve(size_t table, std::span<const int64_t> rows);
  [[nodiscard]] bool is_full() const { return copy_bytes_ >= max_copy_bytes_; }
  [[nodiscard]] bool is_drained();

 private:
  /// The rows of one slab that were copied aside.
  struct Copies {
    std::vector<uint16_t> numbers;  // By offset in the slab: 1 + the number of its copy, or 0.
    std::vector<int64_t> versions;
    std::vector<float> values;

    [[nodiscard]] int64_t bytes() const;
  };

  struct Held {
    std::string name;
    SlabList slabs;
    std::vector<Copies> copies;  // Per slab.
    int64_t slabs_taken = 0;
  };

  void take_slab(Held& held, RowBatch& batch);
  void release_slab(Held& held);

  /// Guards `copies` and `slabs_taken`. A step changes rows without the lock, but only rows that
  /// have a copy or were taken, and the writer reads neither kind from the slab.
  std::mutex mutex_;
  std::vector<Held> tables_;
  std::vector<std::string> variable_names_;
  std::atomic<int64_t> copy_bytes_ = 0;
  int64_t max_copy_bytes_;
};

}  // namespace edl
