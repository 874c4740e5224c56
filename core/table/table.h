#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/optim/optimizer.h"
#include "core/schema/state_layout.h"
#include "core/table/admission.h"
#include "core/table/row_batch.h"
#include "core/table/row_store.h"

namespace edl {

/// Options for `Table::read`.
struct RowReadOptions {
  bool previous = false;  // Reads the rows as they were before the last step.
  /// An id without a row reads as zeros, instead of as its initial value. Such an id always reads
  /// as zeros in a table that gives an id a row only after several occurrences (`min_count` > 1).
  bool unseen_zeros = false;
};

/// One shard's rows of one embedding table, and the counts of the ids that have not yet occurred
/// often enough to get a row.
class Table {
 public:
  /// Runs before rows or counts change, so that a copy-on-write snapshot can keep the old values.
  using Preserve = std::function<void(RowKind kind, std::span<const int64_t> rows)>;

  /// The optimizer must outlive the table. `long_lived` allocates the full-size blocks of rows and
  /// of their index, which are freed only when the table is destroyed.
  Table(TableSpec spec, const Optimizer& optimizer, uint64_t seed,
        const std::shared_ptr<Allocator>& long_lived);

  [[nodiscard]] const TableSpec& spec() const { return spec_; }
  /// The embedding rows or, for `RowKind::waiting`, the counts of the ids that have no row yet.
  [[nodiscard]] const RowStore& store(RowKind kind = RowKind::row) const {
    return kind == RowKind::row ? rows_ : admission_.waiting();
  }
  [[nodiscard]] int64_t bytes() const;

  /// How many rows have been dropped for going unused too long. `set_expired` restores the count.
  [[nodiscard]] int64_t expired_row_count() const { return expired_count_; }
  void set_expired(int64_t rows) { expired_count_ = rows; }

  /// `found` holds ids and their row numbers in `store()`. `weights` is [ids, dim].
  void read(const FoundRows& found, RowReadOptions how, std::span<float> weights) const;

  /// Applies training step number `version`: gives rows to the ids that have now occurred often
  /// enough, updates the rows, and then drops what has expired.
  void step(TableGradient gradient, const UpdateStep& update, int64_t version,
            const Preserve& preserve);

  /// Adds the rows. Skips any id that already has a row, and returns one such id.
  [[nodiscard]] std::optional<uint64_t> insert(const RowBatch& rows, RowKind kind);

 private:
  void update_rows(std::span<const float> gradients, const UpdateStep& update, int64_t version);
  /// Replaces the values read into `weights` by those from before the last step.
  void undo_last_step(std::span<const uint64_t> ids, bool unseen_zeros, float* weights) const;
  void fill_unseen(uint64_t id, bool zeros, float* weights) const;
  void fill_initial_state(float* row) const;  // The optimizer's state.

  TableSpec spec_;
  const Optimizer* optimizer_;
  RandomKey init_random_key_;  // With an id, it seeds that id's initial weights.
  RowStore rows_;
  Admission admission_;  // Decides when an id has occurred often enough to get a row.
  int64_t expired_count_ = 0;

  // The last step's changes, kept so that `read` can serve the previous version.
  std::vector<int64_t> step_rows_;
  std::vector<bool> is_new_;                // Per entry of `step_rows_`.
  std::vector<float> weights_before_step_;  // [step_rows_, dim]
  std::vector<int64_t> expired_rows_;
};

}  // namespace edl
