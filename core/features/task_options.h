// The [task.NAME] tables of a job's TOML file, each of which describes one label to predict. A job
// without them has one label, whose settings are in [data].
#pragma once

#include <string>
#include <vector>

#include "core/features/data_options.h"

namespace edl {

/// The allowed values of `data.task` and `task.NAME.type`.
std::vector<std::string> task_types();

/// Declares the keys of a [task.NAME] table, each bound to its field of `task`.
void declare_task(config::Keys& keys, TaskOptions& task);

/// Checks that each label's settings agree with each other, in [data] and in the [task] tables.
void check_label_options(const DataOptions& options, Problems& problems);

/// The settings of each label: one entry for each [task] table, or else one unnamed entry with the
/// settings from [data]. Every entry has its label column filled in.
std::vector<TaskOptions> label_options(const DataOptions& options);

/// The settings of the task `name`, or the defaults if the job has no such task. An empty name
/// gives the settings from [data].
TaskOptions label_options(const DataOptions& options, const std::string& name);

/// Whether the targets (the values that the model predicts) have names, as they do with [task]
/// tables or a multi-label column.
bool has_named_targets(const DataOptions& options);

}  // namespace edl
