// Lists the columns that must be read from the data files. `keys` are the columns that identify
// a record, which are copied into the predictions.
#include "core/features/layout.h"

namespace edl {

Layout layout_for(const Features::Spec& features, ReadOptions::Use use,
                  const std::vector<std::string>& keys) {
  using Role = LayoutColumn::Role;
  Layout layout;
  if (!features.image.shape.empty()) layout.raw_image_size = image_size_of(features.image.shape);
  const bool predicts = use == ReadOptions::Use::predict;
  for (const std::string& key : keys) {
    if (!predicts) break;
    layout.columns.push_back(
        {.column = {.name = key, .kind = Column::Kind::text}, .role = Role::key});
  }
  for (const Feature& feature : features.inputs) {
    layout.columns.push_back({.column = feature.column,
                              .optional = feature.is_unused_by_output,
                              .has_fill_value = !feature.fill_text.empty()});
    // `--layer NAME` makes one layer's values the model's output. An input that this layer does not
    // need gets an empty name, which matches no column.
    if (feature.is_unused_by_output) layout.columns.back().column.name.clear();
  }
  if (predicts) return layout;
  if (!features.weight_column.empty()) {
    layout.columns.push_back(
        {.column = {.name = features.weight_column, .kind = Column::Kind::number},
         .role = Role::weight,
         .optional = use != ReadOptions::Use::train});
  }
  for (const LabelFeature& label : features.labels) {
    layout.columns.push_back(
        {.column = label.column, .role = Role::label, .task_name = label.name});
    if (!label.is_multilabel()) layout.columns.back().classes = label.classes;
  }
  return layout;
}

}  // namespace edl
