// `edl evaluate`: scores a trained model on labelled data, and prints its metrics.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/drift_report.h"
#include "cli/terminal/findings_report.h"
#include "cli/terminal/formatting.h"
#include "cli/terminal/outcome_report.h"
#include "cli/terminal/requirement.h"
#include "cli/workspace/scoring.h"
#include "core/base/text.h"

namespace edl {
namespace {

class EvaluateCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = scoring_.arguments();
    arguments.push_back({"--by COLUMN", &slice_column_,
                         "Also score each value, or range of values, of any column."});
    arguments.push_back({"--importance", &importance_,
                         "Say how much worse the model gets when each column is shuffled."});
    arguments.push_back(
        {"--require BOUND", &bounds_,
         "Exit with status 3 unless this holds: 'auc>=0.9', 'unseen<0.2'. May be repeated."});
    return arguments;
  }

  int run(Console& console) override {
    Plan plan = scoring_.plan(console);
    std::vector<std::string> names = plan.metrics.names();
    // Drift shares are the rates of missing values, and of values that training never saw.
    std::ranges::copy(drift_share_names(), std::back_inserter(names));
    const std::vector<Requirement> requirements = read_requirements(bounds_, names);
    const std::vector<ColumnDrift> drift = scoring_.read_data(plan, console);
    // Adds the scoring that `--by` and `--importance` ask for to the plan.
    add_extra_passes(slice_column_, importance_, plan, console);

    TemporaryFolder logs;
    const Outcome outcome = scoring_.run(plan, logs, console);
    Json result = report_outcome(outcome, console);
    if (outcome.status != Outcome::Status::finished) {
      if (console.json()) console.print_json(result);
      return exit_status_of(outcome);
    }

    if (!console.json()) console.print(text_of(outcome));
    MetricValues values = outcome.metrics;
    std::ranges::copy(largest_drift_shares(drift), std::back_inserter(values));
    const std::vector<Diagnostic> unmet = unmet_requirements(requirements, values);
    if (!unmet.empty()) result = {{"status", "failed"}, {"error", console.report(unmet)}};
    // The baseline is a constant predictor's metrics. A finding is the metrics of one slice of the
    // data (`--by`), or one column's importance (`--importance`).
    result.update({{"checkpoint", plan.checkpoint},
                   {"model_version", scoring_.model_version()},
                   {"records", outcome.records_scored},
                   {"metrics", metrics_json(outcome.metrics)},
                   {"baseline", metrics_json(outcome.baseline)},
                   {"columns", drift_json(drift)}});
    result.update(findings_json(outcome.findings, slice_column_));
    if (console.json()) console.print_json(result);
    return unmet.empty() ? exit_done : exit_not_met;
  }

 private:
  [[nodiscard]] std::string text_of(const Outcome& outcome) const {
    std::vector<std::vector<std::string>> rows = {
        {"model version", with_commas(scoring_.model_version())},
        {"records", with_commas(outcome.records_scored)}};
    add_metric_rows(outcome.metrics, outcome.baseline, rows);
    return aligned(rows) + findings_text(outcome.findings, slice_column_);
  }

  Scoring scoring_{Purpose::evaluate};
  std::vector<std::string> bounds_;
  std::string slice_column_;
  bool importance_ = false;
};

}  // namespace

std::unique_ptr<Command> make_evaluate_command() { return std::make_unique<EvaluateCommand>(); }

}  // namespace edl
