// `edl predict`: scores data with a trained model, and writes CSV, JSON Lines or Parquet.
#include <filesystem>
#include <sstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/drift_report.h"
#include "cli/terminal/outcome_report.h"
#include "cli/terminal/requirement.h"
#include "cli/workspace/data_context.h"
#include "cli/workspace/scoring.h"
#include "cli/workspace/staged_output.h"
#include "core/base/text.h"
#include "core/dataset/inspection.h"
#include "core/predictions/parquet_predictions.h"
#include "core/predictions/prediction_columns.h"

namespace edl {
namespace {

std::vector<std::string> split_at_commas(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    std::istringstream stream(list);
    for (std::string name; std::getline(stream >> std::ws, name, ',');) names.push_back(name);
  }
  return names;
}

/// The output's extension, in lower case. Throws if it names a format that cannot be written.
std::string predictions_extension(const std::string& output) {
  std::string ending = lowercase(std::filesystem::path(output).extension().string());
  for (const char* other :
       {".gz", ".zst", ".zip", ".tsv", ".xlsx", ".arrow", ".feather", ".npy", ".toml"}) {
    if (ending != other) continue;
    throw command_error(fmt::format("predictions cannot be written as {}", backticked(ending)),
                        "end the name with `.csv`, `.jsonl` or `.parquet`");
  }
  return ending;
}

class PredictCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = scoring_.arguments();
    arguments.insert(
        arguments.end(),
        {{"--output FILE", &output_,
          "Write here instead of stdout: CSV, or else .jsonl or .parquet."},
         {"--columns LIST", &columns_, "Choose and rename columns: Id,Survived=prediction."},
         {"--layer NAME", &layer_, "Write this layer's values, such as a tower's vectors."},
         {"--raw", &keep_formulas_,
          "Write text that a spreadsheet would run as a formula as it is."},
         {"--require BOUND", &required_bounds_,
          "Exit with status 3 and write nothing unless this holds: 'unseen<0.2'."}});
    return arguments;
  }

  int run(Console& console) override {
    if (output_ == "-" || output_ == "/dev/stdout") output_.clear();
    if (console.json() && output_.empty()) {
      throw command_error("`--json` and the predictions cannot both go to stdout",
                          "add `--output FILE`; a name that ends in `.jsonl` gets JSON Lines");
    }
    // `--require` bounds the largest share of missing or of unseen values in any column.
    const std::vector<Requirement> requirements =
        read_requirements(required_bounds_, drift_share_names());
    Plan plan = scoring_.plan(console, layer_);
    const std::string ending = predictions_extension(output_);
    plan.output = {.json_lines = ending == ".jsonl" || ending == ".ndjson" || ending == ".json",
                   .parquet = ending == ".parquet",
                   .keeps_formulas = keep_formulas_,
                   .columns = split_at_commas(columns_),
                   .layer = layer_};
    if (plan.output.parquet) expect_parquet_writer();
    // Called only to throw if `--columns` has an unknown source or a repeated name.
    prediction_columns(plan.features.schema(), plan.job.data.key, plan.output.columns);
    // The guard keeps the output from overwriting the job, its data or the checkpoint.
    const OutputGuard guard = output_.empty() ? OutputGuard() : scoring_.output_guard(plan);
    expect_writable(output_, guard);
    // Drift is how the data differs from the training data, such as by its unseen values.
    const std::vector<ColumnDrift> drift = scoring_.read_data(plan, console);
    // Checks `--columns` again. `data.key` defaults to the row id column that training detected,
    // and `read_data` clears that default if this data lacks the column.
    prediction_columns(plan.features.schema(), plan.job.data.key, plan.output.columns);
    const std::vector<Diagnostic> unmet =
        unmet_requirements(requirements, largest_drift_shares(drift));
    if (!unmet.empty()) {
      const Json result = {
          {"status", "failed"}, {"error", console.report(unmet)}, {"columns", drift_json(drift)}};
      if (console.json()) console.print_json(result);
      return exit_not_met;
    }

    // Parquet needs types for the key columns (`data.key`), which are copied from the data.
    if (plan.output.parquet) {
      plan.output.integer_keys =
          find_integer_keys({*plan.scoring_data, ReadOptions::Use::predict, plan.job.data,
                             plan.features, data_context(console, plan.job.seed)});
    }
    TemporaryFolder scratch;
    const StagedOutput staged(output_, guard, scratch.path());
    plan.output.path = staged.path();
    const Outcome outcome = scoring_.run(plan, scratch, console);
    Json result = report_outcome(outcome, console);
    if (outcome.status == Outcome::Status::finished) {
      staged.deliver(console);
      result.update(report_delivery(plan, outcome.records_scored, console));
      result["columns"] = drift_json(drift);
    }
    if (console.json()) console.print_json(result);
    return exit_status_of(outcome);
  }

 private:
  Json report_delivery(const Plan& plan, int64_t records, Console& console) const {
    if (!output_.empty()) {
      console.say(
          fmt::format("wrote {} to {}", counted(records, "prediction"), printable(output_)));
    }
    return {{"checkpoint", plan.checkpoint},
            {"model_version", scoring_.model_version()},
            {"records", records},
            {"output", output_}};
  }

  Scoring scoring_{Purpose::predict};
  std::string output_;
  std::string layer_;
  std::vector<std::string> columns_;
  std::vector<std::string> required_bounds_;
  bool keep_formulas_ = false;
};

}  // namespace

std::unique_ptr<Command> make_predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace edl
