// What a command such as `edl train` is told of the job that it runs: progress, and the outcome.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/metrics/scoring_result.h"
#include "core/schema/hooks.h"

namespace edl {

struct Progress {
  /// `waiting` is for new data files, in a job that trains on files as they appear.
  enum class Phase : uint8_t { starting, training, evaluating, predicting, saving, waiting };

  Phase phase = Phase::starting;
  int64_t version = 0;       // The model's version: the number of steps taken.
  int64_t last_version = 0;  // The version at which training will end.
  int64_t epoch = 0;         // From 1.
  std::optional<double> loss;
  double records_per_second = 0;
  int64_t scored_minibatches = 0;  // Done so far, while evaluating or predicting.
  int64_t total_minibatches_to_score = 0;
  int64_t workers = 0;
};

class Observer {
 public:
  virtual ~Observer() = default;

  /// Called many times a second.
  virtual void progress(const Progress& progress) = 0;
  /// A line of metrics.jsonl, for an epoch, an evaluation, a checkpoint or an early stop.
  virtual void event(const std::string& json) = 0;
  virtual void warning(const Diagnostic& diagnostic) = 0;
  /// A status message for the user, such as that the job is stopping or being scaled.
  virtual void note(const std::string& text) = 0;
};

struct Restarts {
  int64_t worker = 0;
  int64_t server = 0;
  int64_t master = 0;
};

struct Outcome {
  enum class Status : uint8_t { finished, stopped, failed };

  Status status = Status::failed;
  int signal = 0;                   // The signal that stopped the job, if any.
  std::optional<Diagnostic> error;  // When failed.
  bool users_mistake = false;       // The error lies in the job or the data.

  int64_t start_version = 0;
  int64_t model_version = 0;
  int64_t records_trained = 0;  // Since version 0.
  int64_t records_scored = 0;   // By the last evaluation, or by prediction.
  double train_seconds = 0;     // Time in training steps, without start-up and evaluation.
  double records_per_second = 0;
  MetricValues metrics;
  // The metrics of a constant prediction. This and `findings` are set by `edl evaluate`.
  MetricValues baseline;
  std::vector<Finding> findings;  // Metrics of data slices, and columns' importances.
  std::string weights_digest;     // A hash of the last checkpoint's weights.
  /// The version that evaluated best on the monitored metric.
  std::optional<int64_t> best_version;
  bool stopped_early = false;
  Restarts restarts;
  int64_t steps_replayed = 0;  // Steps that were repeated after a failure.
};

}  // namespace edl
