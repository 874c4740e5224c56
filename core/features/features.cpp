// Derives the model's schema (its inputs and targets) from the features that were fitted to the
// data's columns, and summarises those features for the user. A feature gives either `dense_width`
// floats, or id fields: named inputs whose ids are looked up in an embedding table. A `title`
// is a column's name as the file spells it. A tower is one half of a two-tower retrieval model.
#include "core/features/features.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/named_inputs.h"
#include "core/features/stored_labels.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

constexpr size_t max_summarised_names = 16;

void add_id_fields(const Feature& feature, Schema& schema) {
  const std::string& table = feature.table.empty() ? feature.name : feature.table;
  for (int64_t position = 0; position < feature.id_field_count; ++position) {
    IdField& field = schema.ids.emplace_back();
    field.name =
        feature.id_field_count == 1 ? feature.name : fmt::format("{}_{}", feature.name, position);
    field.table = table;
    field.layers_share_table = feature.layers_share_table;  // Else one per embedding layer.
    field.starts_at_zero = feature.starts_at_zero;          // New embedding rows are zeros.
    field.combiner = feature.combiner;
    field.tower = feature.tower;
    if (feature.crossed_inputs.empty()) field.column = feature.title;
    field.max_length = feature.max_length;
    field.sequence_job_key = feature.sequence_job_key;  // The job key that made it a sequence.
    if (feature.embedding_dim > 0) field.embedding_dim = feature.embedding_dim;
  }
}

std::string short_list(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), max_summarised_names); ++i) {
    text += (i == 0 ? "" : ", ") + printable(names[i], 60);
  }
  if (names.size() <= max_summarised_names) return text;
  return fmt::format("{} and {} more", text, names.size() - max_summarised_names);
}

std::string role_name(const Feature& feature) {
  if (feature.column.splits_into_words) return "text";
  switch (feature.type) {
    case Feature::Type::numeric:
      return feature.spells_booleans_in_words ? "boolean" : "numeric";
    case Feature::Type::datetime:
      return "datetime";
    case Feature::Type::buckets:
      return "buckets";
    case Feature::Type::categorical:
      return "categorical";
    case Feature::Type::ids:
      return "ids";
    case Feature::Type::indices:  // Sparse indices, taken as dense inputs or as ids.
      return feature.dense_width > 0 ? "numeric" : "ids";
    case Feature::Type::image:
      break;
  }
  return "image";
}

/// The column's title, with in brackets its date order, its number of categories, or its number of
/// values if that is not 1.
std::string title_with_detail(const Feature& feature) {
  if (const Column::DateOrder order = feature.column.date_order;
      order != Column::DateOrder::unknown) {
    return feature.title +
           (order == Column::DateOrder::day_first ? " (day first)" : " (month first)");
  }
  int64_t size = std::max(feature.dense_width, feature.id_field_count);
  if (feature.column.kind == Column::Kind::number) size = feature.column.width;
  if (feature.type == Feature::Type::categorical) size = std::ssize(feature.vocabulary);
  if (feature.type == Feature::Type::buckets) size = std::ssize(feature.boundaries) + 1;
  const bool omits_size = size == 1 && feature.type != Feature::Type::categorical;
  return omits_size ? feature.title : fmt::format("{} ({})", feature.title, with_commas(size));
}

/// A summary line for each trait of columns that `role_name` does not show, such as being a list.
std::string column_traits_summary(const std::vector<Feature>& inputs) {
  std::map<std::string, std::vector<std::string>> titles;
  for (const Feature& feature : inputs) {
    const Column& column = feature.column;
    // Several numbers per record are a list, unless they are pixels (`stores_doubles` is false).
    if ((column.is_list && !column.splits_into_words) ||
        (column.kind == Column::Kind::number && column.width > 1 && column.stores_doubles)) {
      titles["lists"].push_back(
          column.separator.empty()
              ? feature.title
              : fmt::format("{} (split at {})", feature.title, backticked(column.separator)));
    }
    if (feature.combiner == Combiner::none) {  // The items' embeddings are not pooled.
      const std::string table = feature.table.empty() ? "" : "; table " + feature.table;
      titles["sequences"].push_back(
          fmt::format("{} (last {}{})", feature.title, with_commas(feature.max_length), table));
    }
    if (feature.marks_missing) titles["marked when missing"].push_back(feature.title);
    if (column.na_is_category) titles["with `NA` as a category"].push_back(feature.title);
    if (feature.constant) titles["constant, with no effect"].push_back(feature.title);
  }
  std::string text;
  for (const auto& [trait, names] : titles)
    text += fmt::format("{}: {}\n", trait, short_list(names));
  return text;
}

std::string towers_summary(const std::vector<Feature>& inputs) {
  std::map<Tower, std::vector<std::string>> titles;
  for (const Feature& feature : inputs) titles[feature.tower].push_back(feature.title);
  std::string text = "task: retrieval\n";
  for (const auto& [tower, names] : titles)
    text += fmt::format("{}: {}\n", tower_name(tower), short_list(names));
  return text;
}

std::string crosses_summary(const std::vector<Feature>& crosses) {
  std::string text;
  for (const Feature& cross : crosses)
    text += fmt::format("cross {}: {}\n", printable(cross.title), short_list(cross.crossed_inputs));
  return text;
}

/// A line for each input of an imported (ONNX) model, with the columns that fill it, in order.
std::string inputs_summary(const std::vector<InputPart>& parts) {
  std::string text;
  std::vector<std::string> columns;
  for (size_t i = 0; i < parts.size(); ++i) {
    const InputPart& part = parts[i];
    const std::string size = part.width == 1 ? "" : fmt::format(" ({})", with_commas(part.width));
    columns.push_back(part.source == InputPart::Source::image ? "the image" : part.column + size);
    if (i + 1 < parts.size() && parts[i + 1].input == part.input) continue;
    text += fmt::format("input {}: {}\n", printable(part.input), short_list(columns));
    columns.clear();
  }
  return text;
}

std::string label_summary(const LabelFeature& label) {
  const std::string_view type = task_type(label);
  const std::string start =
      label.name.empty()
          ? fmt::format("task: {}\nlabel: {}", type, printable(label.title))
          : fmt::format("task {}: {}, label {}", label.name, type, printable(label.title));
  if (label.is_multilabel()) {
    return fmt::format("{} ({}: {})\n", start, counted(std::ssize(label.classes), "label"),
                       short_list(label.classes));
  }
  if (label.task == Task::regression) {
    if (label.mean == 0 && label.scale == 1) return start + '\n';
    return fmt::format("{} (mean {:.4g}, deviation {:.4g})\n", start, label.mean, label.scale);
  }
  if (label.task == Task::binary) {
    return fmt::format("{} (positive: {}; negative: {})\n", start, printable(label.classes[1]),
                       printable(label.classes[0]));
  }
  return fmt::format("{} ({}: {})\n", start, counted(std::ssize(label.classes), "class"),
                     short_list(label.classes));
}

/// A multi-label column gives a binary target for each of its labels, such as `genres.Drama`.
std::vector<Target> targets_of_labels(const std::vector<LabelFeature>& labels) {
  if (labels.empty()) return {{.task = Task::retrieval}};
  std::vector<Target> targets;
  for (const LabelFeature& label : labels) {
    if (!label.is_multilabel()) {
      targets.push_back({.name = label.name,
                         .task = label.task,
                         .classes = label.classes,
                         .class_weights = label.class_weights,
                         .label_mean = label.mean,
                         .label_scale = label.scale,
                         .task_name = label.name});
      continue;
    }
    const std::vector<float>& weights = label.class_weights;
    for (size_t i = 0; i < label.classes.size(); ++i) {
      targets.push_back(
          {.name = (label.name.empty() ? label.title : label.name) + '.' + label.classes[i],
           .task = Task::binary,
           .classes = {"0", "1"},
           .task_name = label.name});
      if (!weights.empty()) targets.back().class_weights = {weights[2 * i], weights[(2 * i) + 1]};
    }
  }
  return targets;
}

}  // namespace

Features::Features(Spec spec) : spec_(std::move(spec)) {
  int64_t width = 0;
  std::vector<ColumnBins> bins;
  std::vector<Tower> towers;
  for (const Feature& feature : spec_.inputs) {
    // Bins encode a number piecewise linearly. `dense_index` locates the number in the dense input.
    for (const ColumnBins& column : feature.bins) {
      for (Bin& bin : bins.emplace_back(column)) bin.dense_index += width;
    }
    width += feature.dense_width;
    if (feature.tower != Tower::none) towers.resize(width, feature.tower);
    if (feature.dense_width == 0 && feature.type != Feature::Type::image) {
      add_id_fields(feature, schema_);
    }
  }
  for (const Feature& cross : spec_.crosses) add_id_fields(cross, schema_);
  if (!spec_.image.shape.empty()) schema_.dense.push_back({"image", spec_.image.shape});
  if (width > 0 && !spec_.image.from_numeric_columns)
    schema_.dense.push_back({"numeric", {width}, std::move(bins), std::move(towers)});
  schema_.onnx_input_parts = input_parts_of(spec_);
  schema_.targets = targets_of_labels(spec_.labels);
}

std::string Features::summary() const {
  std::map<std::string, std::vector<std::string>, std::greater<>> roles;
  for (const Feature& feature : spec_.inputs) {
    const bool pixels = spec_.image.from_numeric_columns && feature.dense_width > 0;
    roles[pixels ? "image" : role_name(feature)].push_back(title_with_detail(feature));
  }
  std::string text = spec_.labels.empty() ? towers_summary(spec_.inputs) : "";
  for (const LabelFeature& label : spec_.labels) text += label_summary(label);
  for (const auto& [role, names] : roles) {
    const std::string shape = role == "image" ? " as " + shape_text(spec_.image.shape) : "";
    text += fmt::format("{}: {}{}\n", role, short_list(names), shape);
  }
  text += column_traits_summary(spec_.inputs) + crosses_summary(spec_.crosses) +
          inputs_summary(schema_.onnx_input_parts);
  if (!spec_.record_id_columns.empty())
    text += fmt::format("key: {}\n", short_list(spec_.record_id_columns));
  if (!spec_.weight_column.empty())
    text += fmt::format("weight: {}\n", printable(spec_.weight_column));
  if (!spec_.ignored.empty()) text += fmt::format("ignored: {}\n", short_list(spec_.ignored));
  return text;
}

std::string_view task_name(Task task) {
  if (task == Task::retrieval) return "retrieval";
  if (task == Task::regression) return "regression";
  return task == Task::binary ? "binary" : "multiclass";
}

}  // namespace edl
