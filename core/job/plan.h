// All that the processes of a cluster must agree on. The command makes and checks the plan once,
// and hands it to each process as text.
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
  Job job;  // Resolved. `model.init_from` names a checkpoint's own folder or a file.
  Features features;
  ModelDefinition definition;
  Model model;
  Optimization optimization;
  MetricSet metrics;

  PreparedData train;                   // Empty unless training.
  std::optional<PreparedData> scoring;  // What is evaluated or predicted on.
  /// When training on files: the segments that were known when the command began. `train` is the
  /// first one's data.
  std::vector<Segment> segments;
  std::string cache_folder;  // Where this host keeps the records of the segments.

  std::string run_folder;  // When training.
  std::string checkpoint;  // The folder to evaluate or predict with.
  OutputOptions output;    // Where and how predictions are written.

  [[nodiscard]] Provenance provenance() const;
  [[nodiscard]] std::string checkpoints_folder() const { return run_folder + "/checkpoints"; }
};

std::string to_text(const Plan& plan);
Plan plan_from_text(std::string_view text);

}  // namespace edl
