// The built-in metrics by name, and which tasks (binary, regression, ...) each of them suits.
// A target is one label that the model predicts. Some names end in a number K, as `ndcg@10` does.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/metrics/metric.h"

namespace edl {

/// `name` must be in lower case. Returns nothing when it is unknown or does not suit the target.
std::optional<Metric> built_in_metric(std::string_view name, const Target& target);
/// Wraps a plug-in's metric, which is computed from sums over records.
Metric plugin_metric(const SummedMetric& plugin, const Target& target);

/// Whether `name` is a built-in metric's, whatever the task and the value of K.
bool is_built_in_metric(std::string_view name);

/// The names that suit the target, with an example number where a name takes a K.
std::vector<std::string> metric_choices(const Target& target);

/// The default metrics of a task. `has_groups` is whether the job groups records by `data.group`.
std::vector<std::string> default_metrics_of_task(Task task, bool has_groups);

}  // namespace edl
