// Carries a checkpoint's weights over to data that has gained or lost columns or categories. Each
// index along a weight's axis gets a name, a hash of the column or category that the index stands
// for, and old and new indices are matched by name. `start` is the checkpoint's features.
#include "core/job/warm_start.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include <fmt/format.h>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/graph/axis_names.h"

namespace edl {
namespace {

/// Names each float of the model's numeric input, and each numeric column that is cut into bins.
NumericInputNames number_names(const Features& features) {
  NumericInputNames names;
  for (const Feature& feature : features.spec().inputs) {
    // Training learns nothing about a numeric column while it is constant. Such a column gets other
    // names, so that it counts as a new column once it begins to vary.
    const bool is_constant = feature.constant && feature.type == Feature::Type::numeric;
    const uint64_t seed = hash_text(feature.name, is_constant ? 1 : 0);
    for (int64_t index = 0; index < feature.dense_width; ++index) {
      const bool is_category = index < std::ssize(feature.vocabulary);
      names.per_float.push_back(
          {hash_text(is_category ? feature.vocabulary[index] : std::to_string(index), seed)});
    }
    for (size_t column = 0; column < feature.bins.size(); ++column) {
      names.per_binned_column.push_back({hash_text(std::to_string(column), seed)});
    }
  }
  return names;
}

/// For each index of `axis`, the checkpoint's index with the same name. A new index gets `zeroed`
/// or `fresh`, which says how its weights are initialised. A name may occur several times along an
/// axis, and its occurrences are then matched in order.
std::vector<int64_t> stored_indices(const TensorAxis& axis, const AxisNames& stored) {
  std::unordered_multimap<uint64_t, int64_t> unmatched;
  for (int64_t index = 0; index < std::ssize(stored); ++index) {
    unmatched.emplace(stored[index].hash, index);
  }
  std::vector<int64_t> indices;
  indices.reserve(axis.names.size());
  for (const IndexName& name : axis.names) {
    const auto [first, last] = unmatched.equal_range(name.hash);
    if (first == last) {
      // On an axis that the layer sums over, zero weights keep a new input from changing the
      // output. But if it is a zero-initialised embedding, both would stay zero, with no gradient.
      indices.push_back(axis.is_summed && !name.starts_at_zero ? TensorIndexMap::zeroed
                                                               : TensorIndexMap::fresh);
      continue;
    }
    const auto lowest = std::min_element(first, last);
    indices.push_back(lowest->second);
    unmatched.erase(lowest);
  }
  return indices;
}

/// Where each index of a weight tensor lies in the checkpoint's tensor. An axis without names does
/// not depend on the columns, and keeps its order.
TensorIndexMap index_map_of(const std::vector<TensorAxis>& axes,
                            const std::vector<TensorAxis>& stored_axes, const Shape& stored_shape) {
  TensorIndexMap map{.stored_shape = stored_shape};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    std::vector<int64_t>& indices =
        map.indices.emplace_back(stored_indices(axes[axis], stored_axes[axis].names));
    if (!indices.empty()) continue;
    indices.resize(stored_shape[axis]);
    std::iota(indices.begin(), indices.end(), 0);
  }
  return map;
}

/// A layer is opaque if index names cannot be traced through it, so its inputs must keep theirs.
void refuse_changed_opaque_layers(const GraphNames& now, const GraphNames& before) {
  for (const auto& [layer_and_input, names_hash] : now.opaque_inputs) {
    const auto found = before.opaque_inputs.find(layer_and_input);
    if (found == before.opaque_inputs.end() || found->second == names_hash) continue;
    refuse_key("model.init_from",
               fmt::format("the columns or categories differ from the checkpoint's, and the "
                           "weights cannot follow them through layer {}",
                           backticked(layer_and_input.first)),
               "list new columns in `data.ignore`, or start from an `edl export` of the "
               "checkpoint, with the tensors that change in `model.init_skip`");
  }
}

/// The job's model, built for the checkpoint's columns. The model has already been built for the
/// new columns, so a failure here is due to a column that the checkpoint lacks.
Model model_for_stored_columns(const Plan& plan, const Features& start) {
  Schema schema = start.schema();
  schema.targets = plan.features.schema().targets;
  try {
    return plan.definition.build(schema);
  } catch (const UserError& error) {
    refuse_key("model.init_from",
               "a warm start cannot add a column that the model names, such as a history: with "
               "the checkpoint's columns, " +
                   error.diagnostics().front().message,
               "leave it out of the model, or start from an `edl export` of the checkpoint, with "
               "the tensors that change in `model.init_skip`");
  }
}

const Feature* find_feature(const Features& features, const std::string& name) {
  const std::vector<Feature>& inputs = features.spec().inputs;
  const auto found = std::ranges::find(inputs, name, &Feature::name);
  return found == inputs.end() ? nullptr : &*found;
}

}  // namespace

std::optional<ColumnChange> column_change(const Plan& plan, const Features& start) {
  const NumericInputNames numbers = number_names(plan.features);
  const NumericInputNames stored_numbers = number_names(start);
  if (numbers.per_float == stored_numbers.per_float &&
      std::ranges::equal(plan.features.schema().ids, start.schema().ids, {}, &IdField::name,
                         &IdField::name)) {
    return std::nullopt;
  }
  const Model stored_model = model_for_stored_columns(plan, start);
  const GraphNames now = name_axes(plan.model.graph(), numbers);
  const GraphNames before = name_axes(stored_model.graph(), stored_numbers);
  refuse_changed_opaque_layers(now, before);

  ColumnChange change{.stored_layout = stored_model.layout()};
  const StateLayout& stored = change.stored_layout;
  for (const TensorSpec& tensor : plan.model.layout().tensors) {
    const auto old = std::ranges::find(stored.tensors, tensor.name, &TensorSpec::name);
    if (old == stored.tensors.end()) {
      change.new_names.insert(tensor.name);
    } else if (const auto axes = now.tensors.find(tensor.name); axes != now.tensors.end()) {
      // This tensor's shape or order depends on the columns, so its weights may have to move.
      change.moves[tensor.name] =
          index_map_of(axes->second, before.tensors.at(tensor.name), old->shape);
    }
  }
  for (const TableSpec& table : plan.model.layout().tables) {
    if (std::ranges::count(stored.tables, table.name, &TableSpec::name) == 0) {
      change.new_names.insert(table.name);
    }
  }
  return change;
}

std::string feature_changes(const Features& now, const Features& start) {
  std::map<std::string, std::vector<std::string>> titles;
  for (const Feature& feature : now.spec().inputs) {
    const Feature* old = find_feature(start, feature.name);
    if (old == nullptr || (old->constant && old->vocabulary.empty() && !feature.constant)) {
      titles["added, with no effect at first"].push_back(printable(feature.title));
    } else if (const int64_t more = std::ssize(feature.vocabulary) - std::ssize(old->vocabulary);
               more > 0) {
      titles["new categories"].push_back(
          fmt::format("{} ({})", printable(feature.title), with_commas(more)));
    }
  }
  for (const Feature& feature : start.spec().inputs) {
    if (find_feature(now, feature.name) == nullptr)
      titles["dropped"].push_back(printable(feature.title));
  }
  std::string text;
  for (const auto& [change, names] : titles) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : "\n", change, fmt::join(names, ", "));
  }
  return text;
}

}  // namespace edl
