// Works out, from a job's plan (its options, fitted features and model), which columns a prediction
// request must give, and where to look up each column's values to count the "unseen" ones: those
// that are in no vocabulary or embedding table.
#include "core/predictor/served_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/base/mapped.h"
#include "core/features/column_values.h"
#include "core/graph/graph.h"
#include "core/job/drift.h"

namespace edl {
namespace {

InputColumn input_column_of(const Feature& feature, const Features::Spec& spec) {
  const Column& column = feature.column;
  // `indices` are integers taken as written. A padded sequence is an imported model's list input.
  const bool is_integers = column.kind == Column::Kind::indices && column.is_padded_sequence;
  // `title` is the column's name as the data file spells it.
  InputColumn input{
      .name = normalized_column_name(feature.title) == column.name ? feature.title : column.name,
      .key = column.name,
      .training_shares = feature.missing_and_unseen_shares};  // As measured in training.
  if (column.kind == Column::Kind::image) {
    input.name = "image";
    input.kind = InputColumn::Kind::image;
    return input;
  }
  if ((column.kind == Column::Kind::number && !column.is_timestamp &&
       !feature.spells_booleans_in_words) ||
      is_integers)
    input.kind = InputColumn::Kind::number;
  if (column.kind == Column::Kind::number) input.width = column.width;
  if ((column.is_list && !column.splits_into_words) || column.is_padded_sequence ||
      column.kind == Column::Kind::indices)
    input.width = 0;  // A list of any length.
  // In a format with no header, such as JSON Lines, a record may omit a missing value. There a
  // column is required only if it was never missing in training.
  input.is_required =
      !spec.header.empty() ||
      feature.missing_and_unseen_shares.value_or(MissingAndUnseenShares()).missing == 0;
  return input;
}

}  // namespace

ServedPlan::ServedPlan(Plan plan) : plan_(std::move(plan)) {
  const Features::Spec& spec = plan_.features.spec();
  // Per input feature: the index of the embedding table whose rows tell which ids training saw.
  // Unset if the feature has no table, or has a vocabulary, which tells that instead.
  const std::vector<std::optional<size_t>> tables = tables_of_inputs(plan_);
  known_values_.resize(spec.inputs.size());
  // Several features may read one column. This maps each column to the feature that counts its
  // missing and unseen values. Only that feature's `column`, an index into `columns_`, is set.
  std::map<std::string, KnownValues*> counter_of_column;
  for (size_t input = 0; input < spec.inputs.size(); ++input) {
    const Feature& feature = spec.inputs[input];
    if (feature.is_unused_by_output) continue;
    InputColumn column = input_column_of(feature, spec);
    const std::optional<size_t> table =
        feature.column.kind == Column::Kind::number ? std::nullopt : tables[input];
    // Indices with a `dense_width` fill that many places of the dense input, so some may not fit.
    column.may_have_unseen = table || feature.type == Feature::Type::categorical ||
                             (feature.type == Feature::Type::indices && feature.dense_width > 0);

    KnownValues& known = known_values_[input];
    const auto [entry, is_new] = counter_of_column.try_emplace(column.key, &known);
    if (is_new) {
      known.column = columns_.size();
      columns_.push_back(std::move(column));
    } else if (InputColumn& first = columns_[entry->second->column.value_or(0)];
               column.may_have_unseen && !first.may_have_unseen) {
      first.may_have_unseen = true;
      first.training_shares = column.training_shares;
      // This feature takes over the counting from the earlier one.
      std::swap(known.column, std::exchange(entry->second, &known)->column);
    }
    known.table = table;
    if (table) known.padding_id = plan_.model.graph().table_uses[*table].padding_id;
    known.vocabulary = mapped(feature.vocabulary, [&](const std::string& text) {
      return value_id(feature.column, text);
    });
    std::ranges::sort(known.vocabulary);
  }
}

void ServedPlan::run_plugin_transform(Minibatch& minibatch) const {
  const std::string& name = plan_.job.data.transform;
  if (name.empty()) return;
  const std::scoped_lock lock(transform_mutex_);
  plan_.definition.hooks().transforms.at(name)(minibatch);
}

}  // namespace edl
