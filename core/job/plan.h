// All that the processes of a cluster must agree on. The `edl` command that starts the job makes
// and checks the plan once, and hands it to each process as text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/checkpoint/manifest.h"
#include "core/dataset/dataset.h"
#include "core/features/features.h"
#include "core/job/job.h"
#include "core/metrics/metric_set.h"
#include "core/model/model.h"
#include "core/optim/optimizer.h"
#include "core/predictions/prediction_writer.h"

namespace edl {

enum class Purpose : uint8_t { train, evaluate, predict };

struct Plan {
  Purpose purpose = Purpose::train;
  /// The job's resolved settings. `model.init_from` names a file or the folder of one checkpoint,
  /// never the folder of a whole training run.
  Job job;
  Features features;
  ModelDefinition definition;  // The model that the job names, with its hyperparameters.
  Model model;                 // That model, built for `features`.
  Optimization optimization;   // The optimizers, and gradient clipping.
  MetricSet metrics;

  PreparedData train;                        // The training data, if the command reads it.
  std::optional<PreparedData> scoring_data;  // What is evaluated or predicted on.
  /// When training on files: the segments that were known when the command began. A segment is a
  /// group of data files, and segments are trained on one after another. `train` is the first
  /// segment's data.
  std::vector<Segment> segments;
  std::string cache_folder;  // Where this host caches the segments' records in binary form.

  std::string run_folder;  // Where training writes its output, such as checkpoints.
  std::string checkpoint;  // The folder to evaluate or predict with.
  OutputOptions output;    // Where and how predictions are written.

  /// The job, model and data, as a checkpoint records them.
  [[nodiscard]] Provenance provenance() const;
  [[nodiscard]] std::string checkpoints_folder() const { return run_folder + "/checkpoints"; }
};

std::string serialize_plan(const Plan& plan);
Plan parse_plan(std::string_view text);

}  // namespace edl
