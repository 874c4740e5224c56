// Declares and checks the keys of a job's [task.NAME] TOML tables, each of which describes one
// label to predict. A job without such tables describes its single label in [data].
#include "core/features/task_options.h"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/features/class_weights.h"
#include "core/schema/limits.h"
#include "core/schema/schema.h"

namespace edl {
namespace {

constexpr size_t max_task_name_bytes = 100;
constexpr double max_task_weight = 1e9;

/// A task's name prefixes the names of its metrics and layers, as in `NAME.auc`, so it may not
/// contain a dot.
void check_task_name(const std::string& name, Problems& problems) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (!name.empty() && name.size() <= max_task_name_bytes && std::ranges::all_of(name, allowed))
    return;
  problems.add_key_error(
      "task." + name, fmt::format("{} cannot name a task", backticked(name)),
      fmt::format("use up to {} letters, digits, `_` and `-`, and name its column in `label`",
                  max_task_name_bytes));
}

void check_keys_of_label(const TaskOptions& task, Problems& problems) {
  const auto key = [&](std::string_view setting) { return task_key(task.name, setting); };
  if (!task.positive_label.empty() && !task.type.empty() && task.type != "binary") {
    problems.add_key_error(
        key("positive_label"), fmt::format("a {} task has no positive label", task.type),
        fmt::format("remove `{}`, or set `{}` to \"binary\"", key("positive_label"), key("type")));
  }
  if (!task.separator.empty() && task.type != "multilabel") {
    problems.add_key_error(key("separator"),
                           fmt::format("`{}` is for a column of several labels", key("separator")),
                           fmt::format("remove it, or set `{}` to \"multilabel\"", key("type")));
  }
  if (task.class_weight) check_class_weight(*task.class_weight, key("class_weight"), problems);
}

/// Refuses the [data] keys that describe a single label, in a job that has [task.NAME] tables.
void refuse_keys_of_one_label(const DataOptions& options, Problems& problems) {
  for (const auto& [setting, is_stated] :
       {std::pair{"label", !options.label.empty()}, std::pair{"type", !options.task.empty()},
        std::pair{"label_map", !options.label_map.empty()},
        std::pair{"positive_label", !options.positive_label.empty()},
        std::pair{"class_weight", options.class_weight.has_value()}}) {
    if (!is_stated) continue;
    const std::string key = task_key(/*table=*/"", setting);  // Such as `data.label`.
    problems.add_key_error(key, fmt::format("`{}` is for a job without [task] tables", key),
                           fmt::format("write `{}` in a [task.NAME] table", setting));
  }
}

TaskOptions with_label_column(TaskOptions task) {
  if (task.label.empty()) task.label = task.name;
  return task;
}

}  // namespace

std::vector<std::string> task_types() {
  return {"binary", "multiclass", "regression", "multilabel"};
}

void declare_task(config::Keys& keys, TaskOptions& task) {
  keys.add("label", task.label,
           "The column to predict. A record in which it is missing does not count for this task.")
      .takes_scalars_as_text()
      .default_text("the column NAME");
  keys.add("type", task.type, "What kind of label it is, as `data.task` says for one label.")
      .one_of(task_types())
      .default_text("inferred");
  keys.add("loss", task.loss, "The loss, built in or from a plug-in.")
      .default_text("`model.loss` if that suits the type, else by type");
  keys.add("weight", task.weight, "Multiplies its loss in the sum that training lowers.")
      .at_least(0)
      .at_most(max_task_weight);
  keys.add("metrics", task.metrics, "Its metrics, which are reported as `NAME.auc` and the like.")
      .default_text("by type, unless `model.metrics` has any that suit it");
  keys.add("output", task.output, "The graph's layer, or the ONNX file's output, that predicts it.")
      .default_text("the one named NAME, else its share of the model's output");
  keys.add("label_map", task.label_map, "Renames label values, like `data.label_map`.")
      .takes_scalars_as_text();
  keys.add("positive_label", task.positive_label, "The class whose probability is reported.")
      .takes_scalars_as_text()
      .default_text("the later in sorted order");
  keys.add("class_weight", task.class_weight, "Weighs its classes, like `data.class_weight`.");
  keys.add("separator", task.separator, "For `multilabel`: what stands between a field's labels.")
      .default_text("a vertical bar, a semicolon or a comma");
  keys.add("threshold", task.threshold, "The positive class is predicted above this probability.")
      .above(0)
      .below(1)
      .default_text("`predict.threshold`");
  keys.add("min_prediction", task.min_prediction,
           "Regression: a prediction below this is raised to it.")
      .default_text("`model.min_prediction`");
  keys.hint_for("task", "the key is `type`");
}

void check_label_options(const DataOptions& options, Problems& problems) {
  for (const TaskOptions& task : label_options(options)) check_keys_of_label(task, problems);
  if (options.tasks.empty()) return;
  refuse_keys_of_one_label(options, problems);
  for (const TaskOptions& task : options.tasks) check_task_name(task.name, problems);
  if (std::ssize(options.tasks) > max_tasks) {
    problems.add_key_error("task", "a job has at most " + counted(max_tasks, "task"), "");
  }
  if (std::ranges::count(options.tasks, 0.0, &TaskOptions::weight) == std::ssize(options.tasks)) {
    const std::string key = task_key(options.tasks.front().name, "weight");
    problems.add_key_error(key, "every task has the weight 0, so nothing would be learnt",
                           fmt::format("raise `{}`", key));
  }
}

// The options of each label, whether [task.NAME] tables or [data] describe them.
std::vector<TaskOptions> label_options(const DataOptions& options) {
  if (!options.tasks.empty()) return mapped(options.tasks, with_label_column);
  return {label_options(options, /*name=*/"")};
}

// An empty `name` stands for the single label of [data], whose type is `options.task`.
TaskOptions label_options(const DataOptions& options, const std::string& name) {
  if (name.empty()) {
    return {.label = options.label.empty() ? "label" : options.label,
            .type = options.task,
            .label_map = options.label_map,
            .positive_label = options.positive_label,
            .class_weight = options.class_weight};
  }
  const auto task = std::ranges::find(options.tasks, name, &TaskOptions::name);
  return with_label_column(task == options.tasks.end() ? TaskOptions{.name = name} : *task);
}

// A target is one thing to predict. It is named after its task, or after one label of a multi-label
// column. Otherwise the job has a single target, which has no name.
bool has_named_targets(const DataOptions& options) {
  return !options.tasks.empty() || options.task == "multilabel";
}

}  // namespace edl
