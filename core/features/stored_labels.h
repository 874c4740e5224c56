// A job's fitted labels: the targets that they give, and their place at the end of a stored record,
// which holds its weight, if the job has one, and then its labels in order.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/features/features.h"
#include "core/store/record.h"

namespace edl {

/// The value of `data.task` or `task.NAME.type` that gives this label.
inline std::string_view task_type(const LabelFeature& label) {
  return label.is_multilabel() ? "multilabel" : task_name(label.task);
}

/// How many of the schema's targets a label gives. They follow those of the labels before it.
inline size_t target_count(const LabelFeature& label) {
  return label.is_multilabel() ? label.classes.size() : 1;
}

inline int64_t target_count(const Features::Parts& features) {
  size_t count = 0;
  for (const LabelFeature& label : features.labels) count += target_count(label);
  return static_cast<int64_t>(count);
}

/// Moves a cursor from the end of its record's inputs to the label with this index.
inline void skip_to_label(const Features::Parts& features, size_t index, RecordCursor& record) {
  if (!features.weight.empty()) record.take<float>();
  for (size_t i = 0; i < index; ++i) record.skip(features.labels[i].column);
}

/// A label's class, or the first of a multi-label column's. `no_id` if there is none.
inline uint64_t take_first_class(const LabelFeature& label, RecordCursor& record) {
  uint64_t first = no_id;
  record.take_ids(label.column.list, [&](uint64_t id) { first = first == no_id ? id : first; });
  return first;
}

}  // namespace edl
