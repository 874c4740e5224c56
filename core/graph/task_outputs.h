// How a model's outputs divide among its targets, the labels that it predicts. A `Var` is a tensor
// in the model's graph.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/ops/program.h"
#include "core/schema/schema.h"

namespace edl {

/// The targets of one [task.NAME] table of the job: a single target, or one target for each label
/// of a multi-label column.
using TaskTargets = std::span<const Target>;

/// Returns one entry for each [task.NAME] table, or a single entry if the job has no such table.
std::vector<TaskTargets> targets_by_task(const Schema& schema);

int64_t output_width(TaskTargets targets);

/// Cuts the last axis of `outputs` into one slice for each target.
Vars split_by_target(Var outputs, TaskTargets targets);

/// Concatenates tensors along their last axis. A single tensor is returned as it is.
Var side_by_side(const Vars& parts);

}  // namespace edl
