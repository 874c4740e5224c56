// Infers the task (binary, multiclass or regression) and the classes from a label's column.
#pragma once

#include "core/features/inferred_schema.h"

namespace edl {

/// The statistics of `input.labels[index]`. Each label has its own, since two tasks may read one
/// column in different ways.
const ColumnStats& label_stats(const SchemaInferenceInput& input, const DataStats& stats,
                               size_t index);

/// Decides between classification and regression from `seen`, the label column's statistics. The
/// classes are left to `fit_classes`, unless the model or most labels imply the classes 0 to K - 1
/// and some label is outside them. They are then set here, so that reading the data reports it.
LabelFeature infer_label(const TaskOptions& options, const ModelNeeds& needs,
                         const ColumnStats& seen, bool has_images);

/// Completes the task and the classes from the statistics of all the records.
void fit_classes(const TaskOptions& options, const ModelNeeds& needs, const ColumnStats& seen,
                 LabelFeature& label);

}  // namespace edl
