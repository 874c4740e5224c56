// A multi-label column has one target for each label, and its metrics are means over those targets.
// A mean is named `genres.auc` if the job declares the column in [task.genres], and `auc` if the
// column is the job's `data.label`.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/schema/hooks.h"
#include "core/schema/schema.h"

namespace edl {

/// The name of the mean that one of the target's metrics goes into. Empty if there is none.
/// A label's target is named like `genres.drama`, and its `metric` like `genres.drama.auc`.
inline std::string label_mean_name(const Target& target, const std::string& metric) {
  // Any other target is its task's only one, and has the task's name.
  const bool is_of_multi_label = target.name != target.task_name;
  if (!is_of_multi_label) return "";
  const std::string bare = metric.substr(target.name.size() + 1);
  if (!target.task_name.empty()) return target.task_name + '.' + bare;
  return bare == "loss" ? "" : bare;  // The name `loss` is taken by the job's total loss.
}

/// `values` holds each target's metrics. A mean leaves out the labels whose metric is undefined.
inline MetricValues label_means(const std::vector<Target>& targets,
                                const std::vector<MetricValues>& values) {
  MetricValues means;
  std::vector<double> counts;
  for (size_t i = 0; i < targets.size(); ++i) {
    for (const auto& [metric, value] : values[i]) {
      const std::string name = label_mean_name(targets[i], metric);
      if (name.empty()) continue;
      const size_t at =
          std::ranges::find(means, name, &MetricValues::value_type::first) - means.begin();
      if (at == means.size()) {
        means.emplace_back(name, std::nullopt);
        counts.push_back(0);
      }
      if (!value) continue;
      const double mean = means[at].second.value_or(0);
      means[at].second = mean + ((*value - mean) / ++counts[at]);
    }
  }
  return means;
}

}  // namespace edl
