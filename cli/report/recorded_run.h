// A training run's history, as read from its folder.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/metrics/breakdown.h"
#include "core/schema/hooks.h"

namespace edl {

using ChartPoint = std::array<double, 2>;
using Curve = std::vector<ChartPoint>;

struct RunEvent {
  enum class Kind : uint8_t { checkpoint, fault, rollback, other };

  Kind kind = Kind::other;
  double seconds = 0;   // Since the run began.
  int64_t version = 0;  // The model version, which counts the steps applied.
  std::string text;
};

struct RecordedEvaluation {
  int64_t version = 0;
  int64_t records = 0;
  MetricValues metrics;
  /// The metrics of a constant predictor, or of ranking items by popularity. May lack any metric.
  MetricValues baseline;
};

/// The prediction errors in validation for one target (a label that the model predicts).
struct RecordedBreakdown {
  std::string task;                  // NAME, if the job defines the target in [task.NAME].
  Breakdown breakdown;               // The confusion matrix, ROC and residuals.
  std::vector<std::string> classes;  // One for each row and column of the confusion matrix.
};

/// All times leave out the gaps between an exit of `edl train` and the resumption of the run.
struct RecordedRun {
  std::string name;
  std::string job;  // The text of job.toml.
  /// The job's dotted keys, with their values as TOML. Empty if the job cannot be read.
  std::vector<std::pair<std::string, std::string>> settings;
  std::string status;  // How the run ended, or "running".
  std::string error;
  std::string weights_digest;
  int64_t version = 0;  // The last model version.
  /// Set if early stopping made an older version than `version` the run's result.
  std::optional<int64_t> early_stopping_version;
  std::optional<int64_t> best_version;           // The version that did best in validation.
  std::optional<double> steps_per_epoch;         // Known once an epoch has ended.
  std::string validation_fingerprint;            // Identifies the validation data. May be empty.
  std::map<std::string, bool> higher_is_better;  // By metric name. May lack any metric.
  std::optional<double> records_per_second;
  int64_t unreadable_lines = 0;  // In metrics.jsonl.

  // Curves over the model version, without the steps that were rolled back.
  Curve loss;
  Curve epoch_loss;
  Curve learning_rate;
  std::map<std::string, Curve> validation;  // By metric name.

  // Curves and events over time, including the steps that were rolled back.
  Curve throughput;  // Records per second.
  Curve workers;     // The number of workers.
  std::vector<RunEvent> timeline;
  double seconds = 0;  // The run's duration.

  // The evaluation at the version `early_stopping_version`, or else the last evaluation.
  std::optional<RecordedEvaluation> evaluation;
  std::vector<RecordedBreakdown> breakdowns;  // The errors in `evaluation`, for each target.

  /// The value of a key of the job, as TOML.
  [[nodiscard]] std::optional<std::string> setting(const std::string& key) const;
  /// The value of a key of the job, without a string's quotes. Empty if the key is not set.
  [[nodiscard]] std::string setting_text(const std::string& key) const;
};

/// Reads the folder `run`. Counts and skips damaged lines of metrics.jsonl, which a kill may leave.
RecordedRun read_recorded_run(const std::string& run);

}  // namespace edl
