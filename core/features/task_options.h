// The job's [task.NAME] tables. A job without them has one label, whose keys are in [data].
#pragma once

#include <string>
#include <vector>

#include "core/features/data_options.h"

namespace edl {

/// The values of `data.task` and `task.NAME.type`.
std::vector<std::string> task_types();

void declare_task(config::Keys& keys, TaskOptions& task);

/// Checks the keys of each label against each other, in [data] and in the [task] tables.
void check_label_options(const DataOptions& options, Problems& problems);

/// The keys of each label: the [task] tables, or else one without a name that holds those of
/// [data]. Each names its column.
std::vector<TaskOptions> label_options(const DataOptions& options);

/// The keys of one label, or the defaults if the job has no such task.
TaskOptions label_options(const DataOptions& options, const std::string& name);

/// Whether the job's targets have names, as they do with [task] tables or a multi-label column.
bool has_tasks(const DataOptions& options);

}  // namespace edl
