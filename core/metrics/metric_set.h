// core/metrics: metrics over a model's outputs, one file each. They are arithmetic on the schema's
// types, and touch no file but a scratch file, in which scores are sorted.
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

/// The metrics of one job: `loss`, and then each target's. A task's are named `NAME.loss`,
/// `NAME.auc` and so on.
class MetricSet {
 public:
  /// A target gets its own `Target::metrics` and those of `names` that suit it, or else its task's
  /// usual ones. `has_groups` says whether the job has `data.group`. Throws a UserError for a name
  /// that is unknown, suits no target, or lacks the groups that it needs.
  MetricSet(const std::vector<std::string>& names, const Schema& schema, const Hooks& hooks,
            bool has_groups = false);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] Better better(std::string_view name) const;
  /// A number that is higher for a better value of the metric.
  [[nodiscard]] double merit(std::string_view name, double value) const;
  [[nodiscard]] bool needs_groups(std::string_view name) const;

  [[nodiscard]] const TargetMetrics& of_target(size_t target) const { return *targets_[target]; }

 private:
  std::vector<std::shared_ptr<const TargetMetrics>> targets_;
};

}  // namespace edl
