#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/optim/optimizer.h"
#include "core/schema/state_layout.h"
#include "core/table/row_batch.h"
#include "core/table/row_index.h"
#include "core/table/slab.h"

namespace edl {

struct RowRead {
  bool previous = false;      // Reads the rows as they were before the last step.
  bool unseen_zeros = false;  // An unseen id reads as zeros, instead of as its initial value.
};

/// Ids of one table, and the row numbers that `Table::find` gave them.
struct FoundRows {
  std::span<const uint64_t> ids;
  std::span<const int64_t> rows;
};

/// One shard's rows of one table. A step is `begin_step` and then `finish_step`.
class Table {
 public:
  /// The optimizer must outlive the table.
  Table(TableSpec spec, const Optimizer& optimizer, uint64_t seed);

  [[nodiscard]] const TableSpec& spec() const { return spec_; }
  [[nodiscard]] const SlabList& slabs() const { return slabs_; }
  [[nodiscard]] int64_t bytes() const;

  /// A hash of the ids in order of arrival. Tables with equal hashes number their rows alike.
  [[nodiscard]] uint64_t numbering() const { return numbering_; }
  void find(std::span<const uint64_t> ids, std::span<int64_t> rows) const {
    index_.find(ids, rows);
  }

  /// `weights` is [ids, dim].
  void read(const FoundRows& found, RowRead how, std::span<float> weights) const;

  /// Gives new ids rows, and returns the rows that `finish_step` is going to change.
  std::span<const int64_t> begin_step(const FoundRows& found);
  void finish_step(std::span<const float> gradients, const UpdateStep& step, int64_t version);

  /// Adds the rows. Skips any id that already has a row, and returns one such id.
  [[nodiscard]] std::optional<uint64_t> insert(const RowBatch& rows);

 private:
  void add_row(uint64_t id);
  void undo_last_step(std::span<const uint64_t> ids, bool unseen_zeros, float* weights) const;
  void fill_unseen(uint64_t id, bool zeros, float* weights) const;
  void fill_initial_state(float* row) const;

  TableSpec spec_;
  const Optimizer* optimizer_;
  RandomKey key_;
  RowIndex index_;
  SlabList slabs_;
  uint64_t numbering_ = 0;

  // The last step's changes, kept so that `read` can serve the previous version.
  int64_t rows_before_step_ = 0;
  std::vector<int64_t> step_rows_;
  std::vector<float> weights_before_step_;  // [step_rows_, dim]
};

}  // namespace edl
