#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/distinct_ids.h"
#include "core/ops/bag.h"
#include "core/schema/minibatch.h"
#include "core/schema/state_layout.h"

namespace edl {

/// Finds a minibatch's distinct ids in each embedding table, and then tells kernels where each id's
/// row lies in one buffer of all those rows. A field is a model input that holds ids, and a bag is
/// one field's lookup in one table.
class Lookup {
 public:
  /// `uses` lists the fields that read each table. Both arguments must outlive the lookup.
  Lookup(const std::vector<TableSpec>& tables, const std::vector<TableUse>& uses);

  /// Collects the distinct ids. `computed` holds further fields, whose ids the model computes. They
  /// are numbered after the minibatch's fields, and must stay valid until the next call.
  const TableIds& gather(const Minibatch& minibatch, std::span<const IdInput> computed);
  /// The number of floats in the rows of the gathered ids.
  [[nodiscard]] int64_t row_floats() const { return row_floats_; }

  /// Zeros the parts of `rows` that belong to frozen tables.
  void clear_frozen(std::span<float> rows) const;

  /// Records the current address of the minibatch that `gather` was given, which may have moved
  /// since. Call it before visiting the ids.
  void attach(const Minibatch& minibatch) { minibatch_ = &minibatch; }

  /// Calls `visit(record, offset of the row, factor)` for each id of the bag in records [begin,
  /// end). A record's vector is the sum of its rows times their factors.
  template <typename Visit>
  void each_id(const Bag& bag, int64_t begin, int64_t end, const Visit& visit) const {
    const Table& table = tables_[bag.table];
    const IdInput& input = ids_of(uses_[bag.table].fields[bag.field]);
    const Field& field = tables_[table.numbered_by].fields[bag.field];
    const uint32_t* rows = field.rows.data();
    if (field.has_one_id_per_record) {
      for (int64_t record = begin, offset = table.offset, dim = table.dim; record < end; ++record) {
        visit(record, offset + (rows[record] * dim), 1.0F);
      }
      return;
    }
    const uint32_t* offsets = input.offsets.data();
    const float* weights = input.weights.empty() ? nullptr : input.weights.data();
    for (int64_t record = begin; record < end; ++record) {
      const uint32_t first = offsets[record];
      const uint32_t last = offsets[record + 1];
      const float scale =
          bag.combiner == Combiner::sum ? 1 : scale_of(bag.combiner, rows, weights, first, last);
      for (uint32_t i = first; i < last; ++i) {
        if (rows[i] == padding) continue;
        visit(record, table.offset + (rows[i] * table.dim),
              weights == nullptr ? scale : scale * weights[i]);
      }
    }
  }

  /// Like `each_id`, for sequences. A record's last ids are right-aligned in `length` positions.
  /// Instead of the record, `visit` gets the id's flat index in [records, length].
  template <typename Visit>
  void each_sequence_id(const Bag& bag, int64_t length, int64_t begin, int64_t end,
                        const Visit& visit) const {
    const Table& table = tables_[bag.table];
    const IdInput& input = ids_of(uses_[bag.table].fields[bag.field]);
    const uint32_t* rows = tables_[table.numbered_by].fields[bag.field].rows.data();
    const float* weights = input.weights.empty() ? nullptr : input.weights.data();
    for (int64_t record = begin, offset = table.offset, dim = table.dim; record < end; ++record) {
      const int64_t last = input.offsets[record + 1];
      for (int64_t i = std::max<int64_t>(input.offsets[record], last - length); i < last; ++i) {
        if (rows[i] == padding) continue;
        visit(((record + 1) * length) - (last - i), offset + (rows[i] * dim),
              weights == nullptr ? 1.0F : weights[i]);
      }
    }
  }

 private:
  static constexpr uint32_t padding = DistinctIds::unnumbered;

  struct Field {
    std::vector<uint32_t> rows;          // Per id: its row's number, or `padding`.
    bool has_one_id_per_record = false;  // False too if there are weights or padding.
  };

  struct Table {
    int64_t dim = 0;
    size_t numbered_by = 0;  // The first table with the same fields, whose `Field::rows` are used.
    std::vector<Field> fields;
    size_t first_id = 0;  // Where the table's ids start in `ids_`.
    int64_t offset = 0;   // Where the table's first row starts, in floats.
  };

  [[nodiscard]] const IdInput& ids_of(size_t field) const {
    const size_t own = minibatch_->ids.size();
    return field < own ? minibatch_->ids[field] : computed_ids_[field - own];
  }
  /// The factor that turns the weighted sum of rows [first, last) into their `mean` or `sqrtn`.
  static float scale_of(Combiner combiner, const uint32_t* rows, const float* weights,
                        uint32_t first, uint32_t last);
  /// Numbers the table's distinct ids, appends them to `ids_` and returns their count.
  uint32_t number_ids(const TableUse& use, Table& table);
  /// Records in `ids_` how often the minibatch has each of the table's ids.
  void count_occurrences(const Table& table);

  const std::vector<TableSpec>& specs_;
  const std::vector<TableUse>& uses_;
  const Minibatch* minibatch_ = nullptr;
  std::span<const IdInput> computed_ids_;
  std::vector<Table> tables_;
  TableIds ids_;
  int64_t row_floats_ = 0;
  DistinctIds distinct_;  // Reused for each table.
};

}  // namespace edl
