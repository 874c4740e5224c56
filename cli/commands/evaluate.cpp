#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "cli/terminal/outcome_report.h"
#include "cli/terminal/requirement.h"
#include "cli/workspace/scoring.h"
#include "core/base/text.h"

namespace edl {
namespace {

std::vector<Diagnostic> unmet_requirements(const std::vector<Requirement>& requirements,
                                           const MetricValues& metrics) {
  std::vector<Diagnostic> unmet;
  for (const Requirement& requirement : requirements) {
    if (requirement.is_met_by(metrics)) continue;
    const std::optional<double> value = requirement.value_in(metrics);
    unmet.push_back(
        {.code = "requirement_not_met",
         .message = fmt::format("{} is not met: {} is {}", backticked(requirement.text()),
                                printable(requirement.metric()),
                                value ? fmt::format("{:.8g}", *value) : "undefined")});
  }
  return unmet;
}

class EvaluateCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = scoring_.arguments();
    arguments.push_back({"--require BOUND", &bounds_,
                         "Exit with status 3 unless this holds: 'auc>=0.9'. May be repeated."});
    return arguments;
  }

  int run(Console& console) override {
    Plan plan = scoring_.plan(console);
    std::vector<Requirement> requirements;
    requirements.reserve(bounds_.size());
    for (const std::string& bound : bounds_) requirements.emplace_back(bound, plan.metrics.names());
    scoring_.read_data(plan, console);

    TemporaryFolder logs;
    const Outcome outcome = Scoring::run(plan, logs, console);
    Json result = report_outcome(outcome, console);
    if (outcome.status != Outcome::Status::finished) {
      if (console.json()) console.print_json(result);
      return exit_status_of(outcome);
    }

    if (!console.json()) console.print(text_of(outcome));
    const std::vector<Diagnostic> unmet = unmet_requirements(requirements, outcome.metrics);
    if (!unmet.empty()) result = {{"status", "failed"}, {"error", console.report(unmet)}};
    result.update({{"checkpoint", plan.checkpoint},
                   {"model_version", scoring_.model_version()},
                   {"records", outcome.records_scored},
                   {"metrics", metrics_json(outcome.metrics)}});
    if (console.json()) console.print_json(result);
    return unmet.empty() ? exit_done : exit_not_met;
  }

 private:
  [[nodiscard]] std::string text_of(const Outcome& outcome) const {
    std::vector<std::vector<std::string>> rows = {
        {"model version", with_commas(scoring_.model_version())},
        {"records", with_commas(outcome.records_scored)}};
    add_metric_rows(outcome.metrics, rows);
    return aligned(rows);
  }

  Scoring scoring_{Purpose::evaluate};
  std::vector<std::string> bounds_;
};

}  // namespace

std::unique_ptr<Command> make_evaluate_command() { return std::make_unique<EvaluateCommand>(); }

}  // namespace edl
