// The table of the built-in metrics: their names, and the tasks that they suit.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/metrics/metric.h"

namespace edl {

/// Nothing when `name`, in lower case, is unknown or does not suit the target.
std::optional<Metric> built_in_metric(std::string_view name, const Target& target);
Metric plugin_metric(const SummedMetric& plugged, const Target& target);

/// Whether the name is that of a metric for any task, with any K.
bool is_built_in_metric(std::string_view name);

/// The names that suit the target, with an example number where a name takes a K.
std::vector<std::string> metric_choices(const Target& target);

/// What a target reports when the job names nothing for it.
std::vector<std::string> usual_metrics(Task task, bool has_groups);

}  // namespace edl
