// How a model's outputs divide among the schema's targets.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/ops/program.h"
#include "core/schema/schema.h"

namespace edl {

/// The targets of one [task.NAME] table: one, or all the labels of a multi-label column.
using TaskTargets = std::span<const Target>;

/// One for each [task] table, or just one in a job without them.
std::vector<TaskTargets> targets_by_task(const Schema& schema);

int64_t output_width(TaskTargets targets);

/// Cuts the last axis of `outputs` into the part of each target.
Vars split_by_target(Var outputs, TaskTargets targets);

/// Joins parts along their last axis. A single part is returned as it is.
Var side_by_side(const Vars& parts);

}  // namespace edl
