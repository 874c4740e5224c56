// core/metrics: metrics over a model's outputs, each in its own source file. They only compute, and
// do no I/O except to sort scores in a scratch file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/schema/hooks.h"
#include "core/schema/schema.h"

namespace edl {

class TargetMetrics;

/// Which values of a metric are the better ones.
enum class Better : uint8_t { higher, lower, nearer_one };

/// The metrics of one job: `loss`, and then those of each target (a label that the model predicts).
/// In a multi-task job, the metrics of the task NAME are called `NAME.loss`, `NAME.auc` and so on.
class MetricSet {
 public:
  /// `names` are the metrics requested for the whole job, and `hooks` has those of plug-ins.
  /// A target gets its own `Target::metrics` and those of `names` that suit it. If there are none,
  /// it gets the defaults for its type of task. `has_groups` says whether the job has `data.group`,
  /// the column that groups records for ranking metrics. Throws a UserError for a name that is
  /// unknown, suits no target, or lacks the groups that it needs.
  MetricSet(const std::vector<std::string>& names, const Schema& schema, const Hooks& hooks,
            bool has_groups = false);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] Better better(std::string_view name) const;
  /// A number that is higher for a better value of the metric.
  [[nodiscard]] double higher_is_better_value(std::string_view name, double value) const;
  [[nodiscard]] bool needs_groups(std::string_view name) const;

  [[nodiscard]] const TargetMetrics& of_target(size_t target) const { return *targets_[target]; }

 private:
  std::vector<std::shared_ptr<const TargetMetrics>> targets_;
};

}  // namespace edl
