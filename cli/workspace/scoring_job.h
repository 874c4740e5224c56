// The job of `edl evaluate` and `edl predict`: a checkpoint's own, with the data and the cluster of
// the job that the user gives.
#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/config/node.h"

namespace edl {

/// `recorded` without what only its training needed, such as its cluster.
config::Node without_training_keys(config::Node recorded);

/// Merges the checkpoint's job with the user's. Both are whole jobs, and `given` has been checked.
config::Node scoring_job(config::Node recorded, const config::Node& given);

/// A warning for each value of `given` that `merged` ignores: another `model.def`, and any of the
/// `--set` `settings` whose key the checkpoint decides.
std::vector<Diagnostic> overruled_keys(const config::Node& given, const config::Node& merged,
                                       const std::vector<std::string>& settings);

}  // namespace edl
