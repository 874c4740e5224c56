// Reports how a job ended, and its metrics. A baseline is the metrics of a trivial predictor.
#include "cli/terminal/outcome_report.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/command.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"

namespace edl {

Json report_outcome(const Outcome& outcome, Console& console) {
  if (outcome.status == Outcome::Status::finished) return {{"status", "finished"}};
  if (outcome.status == Outcome::Status::stopped) return {{"status", "stopped"}};
  const Diagnostic unknown{.code = "job_failed", .message = "the job failed"};
  return {{"status", "failed"}, {"error", console.report({outcome.error.value_or(unknown)})}};
}

int exit_status_of(const Outcome& outcome) {
  if (outcome.status == Outcome::Status::failed) {
    return outcome.users_mistake ? exit_user_error : exit_failed;
  }
  const bool signalled = outcome.status == Outcome::Status::stopped && outcome.signal != 0;
  return signalled ? exit_signalled + outcome.signal : exit_done;
}

// Whether these are the metrics of a retrieval model.
bool is_of_retrieval(const MetricValues& metrics) {
  return std::ranges::any_of(metrics, [](const auto& metric) {
    return metric.first.starts_with("recall@") || metric.first.starts_with("hit_rate@");
  });
}

// The trivial predictor of a retrieval model ranks items by their popularity.
std::string baseline_name(const MetricValues& baseline) {
  return is_of_retrieval(baseline) ? "popularity" : "a constant";
}

void add_metric_rows(const MetricValues& metrics, const MetricValues& baseline,
                     std::vector<std::vector<std::string>>& rows) {
  for (const auto& [name, value] : metrics) {
    std::string text = metric_text(value);
    const auto trivial = std::ranges::find(baseline, name, &MetricValues::value_type::first);
    if (trivial != baseline.end() && trivial->second) {
      text = fmt::format("{:<9} ({} scores {})", text, baseline_name(baseline),
                         metric_text(trivial->second));
    }
    rows.push_back({printable(name), text});
  }
}

}  // namespace edl
