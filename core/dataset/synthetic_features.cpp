// Chooses the input features and the labels of `synthetic:N` data: N generated records that fit the
// model.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/synthetic.h"
#include "core/features/image_input.h"
#include "core/features/task_options.h"
#include "core/features/towers.h"
#include "core/formats/column_names.h"
#include "core/formats/values.h"

namespace edl {
namespace {

constexpr std::string_view synthetic_prefix = "synthetic:";
constexpr uint64_t max_synthetic_records = 1'000'000'000'000;
constexpr int synthetic_numeric_columns = 13;
constexpr int synthetic_id_columns = 26;
constexpr int64_t synthetic_history_length = 50;
constexpr int64_t default_synthetic_id_count = 10;
constexpr int64_t default_synthetic_classes = 10;

Feature synthetic_input(Feature::Type type, Column::Kind kind, const std::string& name) {
  return {.type = type,
          .name = name,
          .title = name,  // The name that is shown to the user.
          .column = {.name = name, .kind = kind},
          // How many floats the feature adds to the dense input. 0 for ids and images.
          .dense_width = type == Feature::Type::numeric ? 1 : 0};
}

/// Adds a feature for each input of an ONNX model. The generated integers are all 1, which suits
/// every embedding and mask.
void add_synthetic_named_inputs(const ModelNeeds& needs, const DataOptions& options,
                                Features::Spec& spec) {
  constexpr int64_t default_width = 16;  // For an input whose width the model leaves open.
  for (const NamedInput& input : needs.onnx_inputs) {
    Feature feature = synthetic_input(Feature::Type::numeric, Column::Kind::number, input.name);
    feature.column.width = feature.dense_width = input.width.value_or(default_width);
    if (input.takes_image && spec.image.shape.empty()) {
      feature = synthetic_input(Feature::Type::image, Column::Kind::image, input.name);
      spec.image = image_input(options.image,
                               needs.image_shape.empty() ? Shape{64, 64, 3} : needs.image_shape);
    } else if (input.kind == NamedInput::Kind::integers) {
      feature.type = Feature::Type::indices;
      feature.column.kind = Column::Kind::indices;
      feature.column.is_padded_sequence = true;
      feature.column.index_limit = 2;  // Ids stay below 2, and 0 is padding.
      feature.dense_width = 0;
    }
    feature.onnx_input_name = input.name;
    spec.inputs.push_back(std::move(feature));
  }
}

/// Adds the model's histories (sequences of past ids, such as clicked items). Each comes with its
/// target, if any: the column of the candidate id, which shares the history's embedding table.
void add_synthetic_histories(const ModelNeeds& needs, std::vector<Feature>& inputs) {
  const auto add = [&](const std::string& name, const std::string& table) -> Feature& {
    const auto known = std::ranges::find(inputs, name, &Feature::name);
    if (known != inputs.end()) return *known;
    Feature& feature =
        inputs.emplace_back(synthetic_input(Feature::Type::ids, Column::Kind::id, name));
    feature.table = table;
    feature.layers_share_table = true;
    return feature;
  };
  for (size_t i = 0; i < needs.histories.size(); ++i) {
    const std::string& table =
        needs.history_targets.empty() ? needs.histories[i] : needs.history_targets[i];
    if (!needs.history_targets.empty()) add(table, table);
    Feature& history = add(needs.histories[i], table);
    history.column.is_list = true;
    history.combiner = Combiner::none;  // The embeddings stay a sequence, and are not pooled.
    history.max_length = synthetic_history_length;
    history.sequence_job_key = "model.params";  // The setting that error messages blame.
  }
}

void add_synthetic_towers(const ModelNeeds& needs, Features::Spec& spec) {
  for (const std::vector<std::string>& columns : {needs.query_columns, needs.item_columns}) {
    for (const std::string& column : columns)
      spec.inputs.push_back(
          synthetic_input(Feature::Type::ids, Column::Kind::id, normalized_column_name(column)));
  }
  assign_towers(needs, spec);
}

void add_synthetic_inputs(const ModelNeeds& needs, const DataOptions& options,
                          Features::Spec& spec) {
  using enum Feature::Type;
  std::vector<Feature>& inputs = spec.inputs;
  switch (needs.synthetic_kind) {
    case ModelNeeds::Sample::line:  // Points on a straight line.
      inputs.push_back(synthetic_input(numeric, Column::Kind::number, "x"));
      inputs.back().mean = inputs.back().fill = 0.5F;  // `fill` replaces a missing value.
      inputs.back().scale = 1 / std::sqrt(12.0F);      // `x` is uniform in [0, 1).
      break;
    case ModelNeeds::Sample::images:
      inputs.push_back(synthetic_input(image, Column::Kind::image, "image"));
      spec.image = image_input(options.image,
                               needs.image_shape.empty() ? Shape{28, 28, 1} : needs.image_shape);
      break;
    case ModelNeeds::Sample::ids:  // A record is `id_count` integers below `id_limit`.
      inputs.push_back(synthetic_input(indices, Column::Kind::indices, "ids"));
      inputs.back().id_field_count = inputs.back().column.width =
          needs.id_count.value_or(default_synthetic_id_count);
      inputs.back().column.index_limit = needs.id_limit.value_or(0);
      break;
    case ModelNeeds::Sample::table:  // Tabular records of ids and numbers.
      add_synthetic_histories(needs, inputs);
      for (int i = 1; i <= (needs.histories.empty() ? synthetic_id_columns : 1) && needs.takes_ids;
           ++i) {
        inputs.push_back(synthetic_input(ids, Column::Kind::id, fmt::format("c{}", i)));
      }
      for (int i = 1; i <= synthetic_numeric_columns; ++i) {
        inputs.push_back(synthetic_input(numeric, Column::Kind::number, fmt::format("i{}", i)));
      }
      break;
  }
}

LabelFeature synthetic_label(ModelNeeds needs, const TaskOptions& options) {
  // A task has a name only in a multi-task model.
  if (!options.name.empty()) needs.fixed_class_count.reset();
  const bool is_line = needs.synthetic_kind == ModelNeeds::Sample::line;
  LabelFeature label{.name = options.name, .title = is_line ? "y" : "label"};
  if (!label.name.empty()) label.title = options.label;
  label.column = {.name = label.title, .kind = Column::Kind::number};
  if (options.type == "regression" ||
      (options.type.empty() && is_line && !needs.fixed_class_count)) {
    if (is_line) {  // y = 2x + 1
      label.mean = 2;
      label.scale = 2 / std::sqrt(12.0);
    }
    return label;
  }
  const bool is_multiclass =
      options.type == "multiclass" ||
      (options.type.empty() && needs.synthetic_kind == ModelNeeds::Sample::images);
  const int64_t classes = std::max<int64_t>(
      2, needs.fixed_class_count.value_or(is_multiclass ? default_synthetic_classes : 2));
  label.column.kind = Column::Kind::category;
  label.column.is_list = options.type == "multilabel";
  label.task = is_multiclass || classes > 2 ? Task::multiclass : Task::binary;
  if (label.is_multilabel()) label.task = Task::binary;
  for (int64_t i = 0; i < classes; ++i) label.classes.push_back(std::to_string(i));
  return label;
}

}  // namespace

// The N of `synthetic:N`, or nothing for real data. `key` is the job key that gave `paths`.
std::optional<int64_t> synthetic_record_count(const std::vector<std::string>& paths,
                                              const std::string& key) {
  const auto found = std::ranges::find_if(
      paths, [](const std::string& path) { return path.starts_with(synthetic_prefix); });
  if (found == paths.end()) return std::nullopt;
  const uint64_t count = parse_index(found->substr(synthetic_prefix.size())).value_or(0);
  if (paths.size() == 1 && count >= 1 && count <= max_synthetic_records) return count;
  refuse_key(key,
             fmt::format("{} {}", backticked(*found),
                         paths.size() == 1 ? "gives no usable number of records"
                                           : "cannot be mixed with other data"),
             "write it alone, with a count from 1 to 10^12: \"synthetic:1000\"");
}

Features synthetic_features(const ModelNeeds& needs, const DataOptions& options) {
  Features::Spec spec;
  for (const TaskOptions& task : label_options(options)) {
    if (needs.takes_label) spec.labels.push_back(synthetic_label(needs, task));
  }
  if (!needs.takes_label) {  // A two-tower retrieval model.
    add_synthetic_towers(needs, spec);
  } else if (needs.onnx_inputs.empty()) {
    add_synthetic_inputs(needs, options, spec);
  } else {
    add_synthetic_named_inputs(needs, options, spec);
  }
  return Features(std::move(spec));
}

}  // namespace edl
