// Copies the job's settings (loss, metrics, weight, threshold and so on) to each prediction target.
// The features that are fitted to the data do not store them.
#pragma once

#include <span>

#include "core/job/job.h"

namespace edl {

/// `predict.threshold` applies to each binary task and `model.min_prediction` to each regression,
/// unless its [task.NAME] table sets its own. Adds a problem for a key that fits no task's type.
void apply_task_settings(const Job& job, std::span<Target> targets, Problems& problems);

/// For a model that takes no label: adds a problem for each label key that the job sets, such as
/// `data.label`.
void refuse_label_keys(const Job& job, Problems& problems);

}  // namespace edl
