// Infers the task and the classes from a label's column.
#pragma once

#include "core/features/inferred_schema.h"

namespace edl {

/// The statistics of the label with this index. Two tasks may read one column in different ways.
const ColumnStats& label_stats(const InferenceInput& input, const DataStats& stats, size_t index);

/// Decides between classes and a number. It lists the classes only when some label lies outside
/// those that the model or the other labels imply, so that the import reports that record as bad.
LabelFeature infer_label(const TaskOptions& options, const ModelNeeds& needs,
                         const ColumnStats& seen, bool has_images);

/// Completes the task and the classes from the statistics of all the records.
void fit_classes(const TaskOptions& options, const ModelNeeds& needs, const ColumnStats& seen,
                 LabelFeature& label);

}  // namespace edl
