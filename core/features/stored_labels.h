// Helpers for a job's label columns. A record in the binary data cache holds its inputs, then its
// weight if the job has one, and then its labels in order.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/features/features.h"
#include "core/store/record.h"

namespace edl {

/// The label's task type, as the job key `data.task` or `task.NAME.type` spells it.
inline std::string_view task_type(const LabelFeature& label) {
  return label.is_multilabel() ? "multilabel" : task_name(label.task);
}

/// How many targets (things that the model predicts) a label column gives. Targets are numbered in
/// the order of the labels.
inline size_t target_count(const LabelFeature& label) {
  return label.is_multilabel() ? label.classes.size() : 1;
}

inline int64_t target_count(const Features::Spec& features) {
  size_t count = 0;
  for (const LabelFeature& label : features.labels) count += target_count(label);
  return static_cast<int64_t>(count);
}

/// Moves a cursor from the end of its record's inputs to the label with this index.
inline void skip_to_label(const Features::Spec& features, size_t index, RecordCursor& record) {
  if (!features.weight_column.empty()) record.take<float>();
  for (size_t i = 0; i < index; ++i) record.skip(features.labels[i].column);
}

/// Reads a label, and returns its class (the first, if it has several), or `no_id` if it has none.
inline uint64_t take_first_class(const LabelFeature& label, RecordCursor& record) {
  uint64_t first = no_id;
  record.take_ids(label.column.is_list, [&](uint64_t id) { first = first == no_id ? id : first; });
  return first;
}

}  // namespace edl
