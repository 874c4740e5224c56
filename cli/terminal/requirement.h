#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/schema/hooks.h"

namespace edl {

/// A bound on a metric, such as `auc>=0.9`.
class Requirement {
 public:
  /// Throws a UserError unless `text` is a bound on a metric whose name is in `metrics`.
  Requirement(std::string text, std::span<const std::string> metrics);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::string& metric() const { return metric_; }
  [[nodiscard]] std::optional<double> value_in(const MetricValues& metrics) const;
  /// False when the metric is undefined.
  [[nodiscard]] bool is_met_by(const MetricValues& metrics) const;

 private:
  std::string text_;
  std::string metric_;
  std::string comparison_;
  double bound_ = 0;
};

std::vector<Requirement> read_requirements(const std::vector<std::string>& bounds,
                                           std::span<const std::string> metrics);

std::vector<Diagnostic> unmet_requirements(const std::vector<Requirement>& requirements,
                                           const MetricValues& metrics);

}  // namespace edl
