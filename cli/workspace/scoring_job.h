// Builds the job that `edl evaluate` and `edl predict` run: the job recorded in a checkpoint, with
// the data and the cluster of the job that the user gives.
#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/checkpoint/catalog.h"
#include "core/config/node.h"
#include "core/job/plan.h"

namespace edl {

/// The job recorded in a checkpoint that was found at `path`. If `path` is a training run's folder,
/// the decision thresholds come from the run's job file, since a resume may have changed them.
config::Node recorded_job(FileSystem& files, const std::string& path, const Checkpoint& checkpoint);

/// Resolves a checkpoint's recorded job into a Plan, without reading data: `provenance` holds the
/// model's source and fitted features. `zoo`, unless empty, replaces `model.zoo`, the path of the
/// model's plug-in.
Plan plan_of_checkpoint(config::Node recorded, const Provenance& provenance,
                        const std::string& zoo);

/// Sets `data.key` to the columns that are copied into predictions. Returns true if it fell back on
/// the row id column that training detected, which new data may lack.
bool choose_record_id_columns(Plan& plan);

/// `recorded` without what only its training needed, such as its cluster.
config::Node without_training_keys(config::Node recorded);

/// Merges the checkpoint's job with the user's. `given` is a whole job, not just the keys to
/// change, and the caller has already checked it.
config::Node scoring_job(config::Node recorded, const config::Node& given);

/// A warning for each value of `given` that `merged` ignores: a different `model.def` or
/// `data.class_weight`, and any `--set` argument in `settings` whose key the checkpoint decides.
std::vector<Diagnostic> overruled_keys(const config::Node& given, const config::Node& merged,
                                       const std::vector<std::string>& settings);

}  // namespace edl
