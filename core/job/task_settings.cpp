// Copies the job's settings (loss, metrics, weight, threshold...) to each prediction target, and
// reports the job keys that do not suit a task. `table` is the NAME of a [task.NAME] TOML table, or
// empty for the job-wide setting.
#include "core/job/task_settings.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/features.h"
#include "core/features/task_options.h"

namespace edl {
namespace {

void refuse_threshold(const std::string& table, const std::string& cause, Problems& problems) {
  const std::string key = task_key(table, "threshold");
  problems.add_key_error(key, fmt::format("`{}` is for two classes, and {}", key, cause),
                         fmt::format("remove it, or merge the classes into two with `{}`",
                                     task_key(table, "label_map")));
}

void refuse_min_prediction(const std::string& table, Problems& problems) {
  const std::string key = task_key(table, "min_prediction");
  problems.add_key_error(
      key, fmt::format("`{}` is for a regression, and the label has classes", key),
      fmt::format("remove it, or set `{}` to \"regression\"", task_key(table, "type")));
}

void apply_to_target(const Job& job, const TaskOptions& task, Target& target) {
  target.weight = task.weight;
  target.loss = task.loss;
  target.metrics = task.metrics;
  target.output = task.output;  // The layer or ONNX output that predicts the label.
  if (target.task == Task::binary) {
    target.threshold = task.threshold.value_or(job.predict.threshold.value_or(target.threshold));
  }
  if (target.task == Task::regression) {
    target.min_prediction = task.min_prediction ? task.min_prediction : job.model.min_prediction;
  }
}

}  // namespace

void apply_task_settings(const Job& job, std::span<Target> targets, Problems& problems) {
  // One entry for each [task.NAME] table, or else a single unnamed entry.
  for (const TaskOptions& task : label_options(job.data)) {
    Task type = Task::binary;  // `task_name(type)` spells it, as in "regression".
    for (Target& target : targets) {
      if (target.task_name != task.name) continue;  // Both are the NAME of [task.NAME].
      apply_to_target(job, task, target);
      type = target.task;
    }
    if (task.threshold && type != Task::binary) {
      refuse_threshold(task.name, fmt::format("the task is {}", task_name(type)), problems);
    }
    if (task.min_prediction && type != Task::regression) refuse_min_prediction(task.name, problems);
  }
  const auto lacks = [&](Task type) {
    return std::ranges::count(targets, type, &Target::task) == 0;
  };
  if (job.predict.threshold && lacks(Task::binary)) {
    refuse_threshold("",
                     targets.size() > 1
                         ? "no task has two"
                         : fmt::format("the task is {}", task_name(targets.front().task)),
                     problems);
  }
  if (job.model.min_prediction && lacks(Task::regression)) refuse_min_prediction("", problems);
}

// For a model that takes no label: adds a problem for each label setting that the job states.
void refuse_label_keys(const Job& job, Problems& problems) {
  const DataOptions& data = job.data;
  for (const auto& [key, is_stated] :
       {std::pair{"data.label", !data.label.empty()}, std::pair{"data.task", !data.task.empty()},
        std::pair{"data.label_map", !data.label_map.empty()},
        std::pair{"data.positive_label", !data.positive_label.empty()},
        std::pair{"data.class_weight", data.class_weight.has_value()},
        std::pair{"task", !data.tasks.empty()}}) {
    if (!is_stated) continue;
    problems.add_key_error(
        key,
        fmt::format("`{}` has no use, since model {} takes no label", key,
                    backticked(job.model.def)),
        "remove it, and keep only the records to learn from; `data.weight` can weigh them");
  }
}

}  // namespace edl
