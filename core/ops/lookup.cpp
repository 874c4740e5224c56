// Collects a minibatch's distinct ids for each embedding table, and numbers them so that kernels
// can find each id's row. A field is a model input that holds ids, and a `TableUse` lists one
// table's fields. Tables with the same fields share the numbering of the first of them, whose index
// is `numbered_by`. The rows of the collected ids lie table after table in one buffer of
// `row_floats_` floats.
#include "core/ops/lookup.h"

#include <algorithm>
#include <cmath>

namespace edl {
namespace {

bool has_one_id_each(const IdInput& input) {
  const uint32_t* offsets = input.offsets.data();
  const auto count = static_cast<uint32_t>(input.offsets.size());
  uint32_t differences = 0;
#pragma omp simd reduction(| : differences)
  for (uint32_t record = 0; record < count; ++record) differences |= offsets[record] ^ record;
  return differences == 0 && input.weights.empty();
}

}  // namespace

Lookup::Lookup(const std::vector<TableSpec>& tables, const std::vector<TableUse>& uses)
    : specs_(tables), uses_(uses) {
  for (size_t index = 0; index < uses.size(); ++index) {
    Table& table = tables_.emplace_back();
    table.dim = tables[index].dim;
    table.numbered_by = std::ranges::find(uses, uses[index]) - uses.begin();
    table.fields.resize(uses[index].fields.size());
  }
  ids_.counts.resize(uses.size());
}

// `computed` holds ids that the model computed, as further fields after the minibatch's own.
const TableIds& Lookup::gather(const Minibatch& minibatch, std::span<const IdInput> computed) {
  attach(minibatch);  // `ids_of(field)` now returns this minibatch's ids.
  computed_ids_ = computed;
  size_t most_ids = 0;
  for (const TableUse& use : uses_) {
    for (const int field : use.fields) most_ids += ids_of(field).values.size();
  }
  std::vector<uint64_t>& ids = ids_.ids;
  ids.clear();
  ids.reserve(most_ids);

  row_floats_ = 0;
  for (size_t index = 0; index < tables_.size(); ++index) {
    Table& table = tables_[index];
    table.first_id = ids.size();
    table.offset = row_floats_;
    uint32_t& count = ids_.counts[index];
    if (table.numbered_by == index) {
      count = number_ids(uses_[index], table);
    } else {
      count = ids_.counts[table.numbered_by];
      ids.resize(table.first_id + count);
      std::copy_n(ids.data() + tables_[table.numbered_by].first_id, count,
                  ids.data() + table.first_id);
    }
    row_floats_ += count * table.dim;
  }
  ids_.occurrences.clear();
  for (size_t index = 0; index < tables_.size(); ++index) {
    // Some tables give an id a row only once it has occurred often enough.
    if (specs_[index].life_cycle.admits_by_count()) count_occurrences(tables_[index]);
  }
  return ids_;
}

void Lookup::count_occurrences(const Table& table) {
  ids_.occurrences.resize(ids_.ids.size());
  for (const Field& field : tables_[table.numbered_by].fields) {
    for (const uint32_t row : field.rows) {
      if (row != padding) ++ids_.occurrences[table.first_id + row];
    }
  }
}

// Zeros the parts of `rows` that belong to frozen tables.
void Lookup::clear_frozen(std::span<float> rows) const {
  for (size_t index = 0; index < tables_.size(); ++index) {
    if (!specs_[index].frozen) continue;
    const Table& table = tables_[index];
    std::ranges::fill(rows.subspan(table.offset, ids_.counts[index] * table.dim), 0.0F);
  }
}

uint32_t Lookup::number_ids(const TableUse& use, Table& table) {
  size_t total = 0;
  for (const int field : use.fields) total += ids_of(field).values.size();
  distinct_.begin(total);
  for (size_t field = 0; field < use.fields.size(); ++field) {
    const IdInput& input = ids_of(use.fields[field]);
    // The padding id gets no row. A sequence's padding id is `gap_id`, marking a missing item.
    const auto skipped = use.sequence_fields.contains(use.fields[field]) ? gap_id : use.padding_id;
    table.fields[field].has_one_id_per_record = !skipped && has_one_id_each(input);
    table.fields[field].rows.resize(input.values.size());
    distinct_.add(input.values, table.fields[field].rows, skipped);
  }
  ids_.ids.insert(ids_.ids.end(), distinct_.ids().begin(), distinct_.ids().end());
  return distinct_.ids().size();
}

// The factor that turns the weighted sum of the rows [first, last) into their `mean` or `sqrtn`.
float Lookup::scale_of(Combiner combiner, const uint32_t* rows, const float* weights,
                       uint32_t first, uint32_t last) {
  float total = 0;
  for (uint32_t i = first; i < last; ++i) {
    if (rows[i] == padding) continue;
    const float weight = weights == nullptr ? 1 : weights[i];
    total += combiner == Combiner::mean ? weight : weight * weight;
  }
  if (total == 0) return 0;
  return 1 / (combiner == Combiner::mean ? total : std::sqrt(total));
}

}  // namespace edl
