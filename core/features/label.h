// Infers the task (binary, multiclass or regression) and the classes from a label's column.
#pragma once

#include "core/features/inferred_schema.h"

namespace edl {

/// The statistics of the label column of the job's `index`-th task. Each task has its own, since
/// two tasks may read one column in different ways.
const ColumnStats& label_stats(const SchemaInferenceInput& input, const DataStats& stats,
                               size_t index);

/// Decides between classification and regression from `seen`, the label column's statistics. The
/// classes are normally left to `fit_classes`. But the model's K outputs, or the bulk of the
/// labels, may imply the classes 0 to K - 1. If some label lies outside those, they are set here,
/// so that reading the data reports that label as invalid.
LabelFeature infer_label(const TaskOptions& options, const ModelNeeds& needs,
                         const ColumnStats& seen, bool has_images);

/// Completes the task and the classes from the statistics of all the records.
void fit_classes(const TaskOptions& options, const ModelNeeds& needs, const ColumnStats& seen,
                 LabelFeature& label);

}  // namespace edl
