// Chooses the metrics of each *target*, one thing that the model predicts. Each of a job's tasks
// has one target, or one per label if its column is multi-label. `has_groups` says whether the job
// sets `data.group`, the column within whose values ranking metrics compare records.
#include "core/metrics/metric_set.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/metrics/label_means.h"
#include "core/metrics/metric_kinds.h"
#include "core/metrics/target_metrics.h"

namespace edl {
namespace {

std::string task_in_words(const Target& target) {
  if (target.task == Task::retrieval) return "retrieval";
  if (target.task == Task::regression) return "a regression";
  return fmt::format("a task with {} classes", target.classes.size());
}

/// `name` without a leading `TASK.`, where TASK names the target or the task that it belongs to.
std::string without_task(const std::string& name, const Target& target) {
  for (const std::string& task : {target.name, target.task_name}) {
    if (!task.empty() && name.starts_with(task + '.')) return name.substr(task.size() + 1);
  }
  return name;
}

/// Gives the targets the metrics that the job names, and collects the job's mistakes.
class MetricChooser {
 public:
  MetricChooser(const Schema& schema, const Hooks& hooks, bool has_groups)
      : hooks_(hooks),
        has_groups_(has_groups),
        targets_(
            mapped(schema.targets, [](const Target& target) { return TargetMetrics(target); })),
        has_metric_(targets_.size()) {}

  std::vector<TargetMetrics> choose(const std::vector<std::string>& names) {
    for (size_t target = 0; target < targets_.size(); ++target) {
      const Target& own = targets_[target].target();
      for (const std::string& name : own.metrics) {
        if (!give(target, name)) refuse(name, own.job_key("metrics"), &own);
      }
    }
    for (const std::string& name : names) give_to_all(name);
    problems_.throw_if_errors();
    // A target for which the job names no metric gets its task's default metrics.
    for (size_t target = 0; target < targets_.size(); ++target) {
      if (has_metric_[target]) continue;
      for (const std::string& name :
           default_metrics_of_task(targets_[target].target().task, has_groups_)) {
        give(target, name);
      }
    }
    return std::move(targets_);
  }

 private:
  /// Adds the metric named `written` to the target. Returns false if it is unknown or does not suit
  /// the target.
  bool give(size_t target, const std::string& written) {
    TargetMetrics& metrics = targets_[target];
    const std::string name = lowercase(written);
    const auto plugin = hooks_.metrics.find(written);
    if (name == "loss") {
      // Every target reports its loss anyway.
    } else if (plugin != hooks_.metrics.end() && metrics.target().task != Task::retrieval) {
      metrics.include(written, plugin_metric(plugin->second, metrics.target()));
    } else if (std::optional<Metric> metric = built_in_metric(name, metrics.target())) {
      if (metric->needs_groups && !has_groups_) refuse_without_groups(name);
      metrics.include(name, std::move(*metric));
    } else {
      return false;
    }
    has_metric_[target] = true;
    return true;
  }

  /// Gives a metric to every target that it suits. `NAME.auc` goes to the task NAME alone.
  void give_to_all(const std::string& name) {
    bool suits_any = false;
    for (size_t target = 0; target < targets_.size(); ++target) {
      suits_any |= give(target, without_task(name, targets_[target].target()));
    }
    if (suits_any) return;
    refuse(name, "model.metrics", targets_.size() == 1 ? &targets_.front().target() : nullptr);
  }

  /// Adds an error for a metric name written under the job key `key`. `target` is null if the name
  /// was meant for any of several targets.
  void refuse(const std::string& written, const std::string& key, const Target* target) {
    std::vector<std::string> choices = {"loss"};
    for (const TargetMetrics& metrics : targets_) {
      if (target != nullptr && target != &metrics.target()) continue;
      for (const std::string& choice : metric_choices(metrics.target())) {
        if (std::ranges::count(choices, choice) == 0) choices.push_back(choice);
      }
    }
    for (const auto& entry : hooks_.metrics) choices.push_back(entry.first);

    const std::string name = lowercase(written.substr(written.rfind('.') + 1));
    if (!is_built_in_metric(name)) {
      add_error(key, "unknown metric " + backticked(written), suggestion(name, choices));
    } else if (name.size() < written.size()) {
      add_error(key, fmt::format("{} names no task that the metric suits", backticked(written)),
                fmt::format("correct the task's name, or write {} alone", backticked(name)));
    } else if (target == nullptr) {
      add_error(key, fmt::format("the metric {} suits none of the tasks", backticked(written)),
                "choose among " + listed(choices));
    } else {
      add_error(
          key,
          fmt::format("the metric {} does not suit {}", backticked(written),
                      task_in_words(*target)),
          fmt::format("choose among {}, or set `{}`", listed(choices), target->job_key("type")));
    }
  }

  void refuse_without_groups(const std::string& name) {
    add_error("data.group", fmt::format("the metric {} needs `data.group`", backticked(name)),
              "name the column within whose values records are ranked, as in `group = \"user\"`");
  }

  /// Adds each message once, since the targets of a multi-label column would each repeat it.
  void add_error(const std::string& key, const std::string& message, const std::string& hint) {
    if (std::ranges::count(problems_.errors, message, &Diagnostic::message) > 0) return;
    problems_.add_key_error(key, message, hint);
  }

  const Hooks& hooks_;  // What the user's plug-ins define.
  bool has_groups_;
  std::vector<TargetMetrics> targets_;
  std::vector<bool> has_metric_;  // By target: whether the job names any metric for it.
  Problems problems_;
};

/// Null if `name` is that of a loss, which has no `Metric`.
const Metric* metric_named(const std::vector<std::shared_ptr<const TargetMetrics>>& targets,
                           std::string_view name) {
  for (const auto& target : targets) {
    for (const TargetMetrics::NamedMetric& member : target->metrics()) {
      if (member.name == name || label_mean_name(target->target(), member.name) == name)
        return &member.metric;
    }
  }
  return nullptr;
}

}  // namespace

MetricSet::MetricSet(const std::vector<std::string>& names, const Schema& schema,
                     const Hooks& hooks, bool has_groups)
    : targets_(mapped(MetricChooser(schema, hooks, has_groups).choose(names),
                      [](const TargetMetrics& metrics) {
                        return std::make_shared<const TargetMetrics>(metrics);
                      })) {}

// A `label_mean_name` names a metric's mean over the labels of a multi-label column, or is empty.
std::vector<std::string> MetricSet::names() const {
  std::vector<std::string> names = {"loss"};
  std::vector<std::string> of_targets;
  const auto add = [&](const Target& target, const std::string& name) {
    of_targets.push_back(name);
    const std::string mean = label_mean_name(target, name);
    if (!mean.empty() && std::ranges::count(names, mean) == 0) names.push_back(mean);
  };
  for (const auto& metrics : targets_) {
    const Target& target = metrics->target();
    // `qualified` puts the target's name in front, as in `click.loss`.
    if (!target.name.empty()) add(target, target.qualified("loss"));
    for (const TargetMetrics::NamedMetric& member : metrics->metrics()) add(target, member.name);
  }
  names.insert(names.end(), of_targets.begin(), of_targets.end());
  return names;
}

Better MetricSet::better(std::string_view name) const {
  const Metric* metric = metric_named(targets_, name);
  return metric != nullptr ? metric->better : Better::lower;
}

double MetricSet::higher_is_better_value(std::string_view name, double value) const {
  const Better direction = better(name);
  if (direction == Better::nearer_one) return -std::abs(value - 1);
  return direction == Better::higher ? value : -value;
}

bool MetricSet::needs_groups(std::string_view name) const {
  const Metric* metric = metric_named(targets_, name);
  return metric != nullptr && metric->needs_groups;
}

}  // namespace edl
