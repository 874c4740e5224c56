// Infers the task and the classes from the label's column.
#pragma once

#include "core/features/inferred_schema.h"

namespace edl {

/// Decides between classes and a number. It lists the classes only when some label lies outside
/// those that the model or the other labels imply, so that the import reports that record as bad.
LabelFeature infer_label(const InferenceInput& input, const ColumnStats& seen, bool has_images);

/// Completes the task and the classes from the statistics of all the records.
void fit_classes(const InferenceInput& input, const ColumnStats& seen, LabelFeature& label);

}  // namespace edl
