// Turns a job's TOML into a Plan: the options, features and model that all processes share. The job
// is checked before any data is read, and the plan is built after. Mistakes throw a UserError.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/dataset/prepare.h"
#include "core/job/job.h"
#include "core/job/plan.h"

namespace edl {

struct CheckedJob {
  Job job;  // Resolved: the model's params, the optimizer and the cluster are filled in.
  ModelDefinition definition;
  Optimization optimization;
  std::vector<Diagnostic> warnings;
  config::Node table;  // The job's TOML as written, which tells a stated key from a default.
  /// If `model.def = "auto"` scanned the training files to choose a model, that scan, kept for
  /// reuse. Otherwise null.
  std::shared_ptr<LastScan> scan;
};

struct CheckOptions {
  int64_t usable_cores = 1;
  /// The text of the model's graph, as a checkpoint stores it. If not empty, it is used instead of
  /// the file that defines the model.
  std::string model_source;
  bool for_training = false;
};

/// Checks the job's keys, model and optimizer, and throws all their problems in one error.
CheckedJob check_job(const config::Node& table, const CheckOptions& options);

/// Builds the model and the metrics for the features' schema. The plan has no data yet.
Plan make_plan(const CheckedJob& checked, Features features);

/// Reads the data, makes the plan and chooses how long to train if the job does not say. `fitted`
/// is a checkpoint's features, or null to fit them anew. The job's seed replaces `context.seed`.
Plan make_training_plan(const CheckedJob& checked, const Features* fitted, PrepareContext context);

}  // namespace edl
