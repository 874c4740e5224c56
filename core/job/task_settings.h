// Gives each target the job's settings for it, which fitted features do not store.
#pragma once

#include <span>

#include "core/job/job.h"

namespace edl {

/// A key in [task.NAME] wins. `predict.threshold` and `model.min_prediction` go to the other tasks
/// that they suit, and are a mistake if they suit none.
void apply_task_settings(const Job& job, std::span<Target> targets, Problems& problems);

/// Refuses the keys of labels, for a model that takes none.
void refuse_label_keys(const Job& job, Problems& problems);

}  // namespace edl
