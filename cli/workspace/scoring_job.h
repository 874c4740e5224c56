// The job of `edl evaluate` and `edl predict`: a checkpoint's own, with the data and the cluster of
// the job that the user gives.
#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/checkpoint/catalog.h"
#include "core/config/node.h"
#include "core/job/plan.h"

namespace edl {

/// The job of a checkpoint that was found at `path`. If that is a run, it has the run's thresholds.
config::Node recorded_job(FileSystem& files, const std::string& path, const Checkpoint& checkpoint);

/// The plan of a checkpoint's own job, with no data. `zoo` replaces `model.zoo` unless it is empty.
Plan plan_of_checkpoint(config::Node recorded, const Provenance& provenance,
                        const std::string& zoo);

/// Sets `data.key` to the columns that predictions carry. True if they are only the row id that
/// training found, which new data may lack.
bool choose_prediction_keys(Plan& plan);

/// `recorded` without what only its training needed, such as its cluster.
config::Node without_training_keys(config::Node recorded);

/// Merges the checkpoint's job with the user's. Both are whole jobs, and `given` has been checked.
config::Node scoring_job(config::Node recorded, const config::Node& given);

/// A warning for each value of `given` that `merged` ignores: another `model.def`, and any of the
/// `--set` `settings` whose key the checkpoint decides.
std::vector<Diagnostic> overruled_keys(const config::Node& given, const config::Node& merged,
                                       const std::vector<std::string>& settings);

}  // namespace edl
