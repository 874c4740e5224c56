// Copies the job's settings (loss, metrics, weight, threshold and so on) to each prediction target.
// A target is one thing that the model predicts, and each task has one or more. Targets are built
// from the labels found in the data, so they start without these settings.
#pragma once

#include <span>

#include "core/job/job.h"

namespace edl {

/// `predict.threshold` applies to each binary task and `model.min_prediction` to each regression,
/// unless the task's [task.NAME] table sets its own. Adds a problem for a job key that does not
/// suit the type of task, such as a threshold for a regression.
void apply_task_settings(const Job& job, std::span<Target> targets, Problems& problems);

/// For a model that takes no label: adds a problem for each label key that the job sets, such as
/// `data.label`.
void refuse_label_keys(const Job& job, Problems& problems);

}  // namespace edl
