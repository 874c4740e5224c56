// Divides a model's outputs among its targets, the labels that it predicts. Each task of a job has
// one target, or one for each label of a multi-label column.
#include "core/graph/task_outputs.h"

#include <algorithm>
#include <iterator>

#include "core/ops/ops.h"

namespace edl {

std::vector<TaskTargets> targets_by_task(const Schema& schema) {
  std::vector<TaskTargets> tasks;
  for (TaskTargets rest = schema.targets; !rest.empty(); rest = rest.subspan(tasks.back().size())) {
    tasks.push_back(
        rest.first(std::ranges::count(rest, rest.front().task_name, &Target::task_name)));
  }
  return tasks;
}

int64_t output_width(TaskTargets targets) {
  int64_t width = 0;
  for (const Target& target : targets) width += target.output_width();
  return width;
}

// Splits by repeated halving, because each slice's gradient is as wide as the tensor that it was
// cut from. Cutting every target straight from `outputs` would cost the full width for each.
Vars split_by_target(Var outputs, TaskTargets targets) {
  if (targets.size() == 1) return {outputs};
  Vars parts;
  int64_t start = 0;
  for (const TaskTargets half :
       {targets.first(targets.size() / 2), targets.subspan(targets.size() / 2)}) {
    const int64_t width = output_width(half);
    const Var slice =
        ops::slice(outputs, {.axis = outputs.rank() - 1, .start = start, .count = width});
    std::ranges::copy(split_by_target(slice, half), std::back_inserter(parts));
    start += width;
  }
  return parts;
}

Var side_by_side(const Vars& parts) {
  return parts.size() == 1 ? parts.front() : ops::concatenate(parts, parts.front().rank() - 1);
}

}  // namespace edl
