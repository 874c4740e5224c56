// How a model reads its embedding tables.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "core/ops/program.h"
#include "core/schema/schema.h"

namespace edl {

/// The id fields (a record's inputs that hold ids) that read one embedding table.
struct TableUse {
  /// Indexes into `Schema::ids`. An index past its end stands for ids that the model computes.
  std::vector<int> fields;
  std::optional<uint64_t> padding_id;
  /// Those of `fields` that are sequences. In them, the reserved id `gap_id` marks a missing item.
  std::set<int> sequence_fields;

  bool operator==(const TableUse&) const = default;
};

/// One id field's lookup in a table, as in PyTorch's EmbeddingBag: a record's rows are combined.
struct Bag {
  int table = 0;
  int field = 0;  // An index into the table's `TableUse::fields`.
  Combiner combiner = Combiner::sum;
  int64_t dim = 0;
  bool frozen = false;  // Whether the table is left untrained.
};

namespace ops {

/// [records, the sum of the bags' dims]: each bag's combined rows, side by side.
Var embedding_bags(Program& program, const std::vector<Bag>& bags);
/// [records, places, the sum of the bags' dims]: the rows of each bag's last `places` ids, in
/// order, with zeros in front if there are too few. A missing item (`gap_id`) gives zeros too.
Var embedding_sequences(Program& program, const std::vector<Bag>& bags, int64_t places);
/// The booleans [records, places] that are true where one of the bags' sequences has a row.
Var sequence_mask(Program& program, const std::vector<Bag>& bags, int64_t places);
/// [records, dim]: the sum of the elementwise products of all pairs of a record's rows, as in a
/// factorization machine. A bag's rows are not combined first.
Var embedding_pairs(Program& program, const std::vector<Bag>& bags);
/// [ids..., dim]: the row of each of `ids`, which the model computed. `bag.field` must select the
/// entry of `TableUse::fields` that stands for these ids.
Var embedding_rows(const Bag& bag, Var ids);

}  // namespace ops
}  // namespace edl
