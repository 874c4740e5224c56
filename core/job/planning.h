// From a job's text to a Plan, in two stages: what can be checked before any data is read, and the
// rest. Mistakes are thrown as UserError.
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
  config::Node table;              // The job as written, which tells a stated key from a default.
  std::shared_ptr<LastScan> scan;  // The pass that `auto` made over the training files, or null.
};

struct CheckOptions {
  int64_t usable_cores = 1;
  std::string model_source;  // A checkpoint's graph, used instead of the zoo's file.
  bool for_training = false;
};

/// Throws all the problems of the job's keys, model and optimizer together.
CheckedJob check_job(const config::Node& table, const CheckOptions& options);

/// Builds the model and the metrics for the features' schema. The plan has no data yet.
Plan make_plan(const CheckedJob& checked, Features features);

/// Reads the data, makes the plan and chooses how long to train if the job does not say. `fitted`
/// is a checkpoint's features, or null to fit them anew. The job's seed replaces the context's.
Plan make_training_plan(const CheckedJob& checked, const Features* fitted, PrepareContext context);

}  // namespace edl
