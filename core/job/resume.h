// What may differ between a run's checkpoint and the job that goes on from it. A change that would
// alter what was trained is thrown as a UserError that names it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/checkpoint/manifest.h"
#include "core/job/plan.h"

namespace edl {

/// `remedy` is what would let the run go on.
Diagnostic refusal_to_resume(const std::string& cause, std::string key, std::string_view remedy);

/// A job as written, with the run's value for each key that it does not state, so that no change of
/// a default reaches a run. [cluster] is left out, as it says where the job runs today. `version`
/// is how far the run has come.
config::Node with_recorded_keys(config::Node table, Job recorded, int64_t version);

struct KeyChange {
  std::string key;  // Dotted.
  std::string now;  // Both values are TOML, or `not set`.
  std::string before;
};

std::vector<KeyChange> changed_keys(const Job& now, const Job& before);

/// Throws if a key that must stay the same has changed. Both jobs are resolved. Reads no data.
void check_resumed_job(const Job& job, const Job& recorded);

/// How `plan.train` differs from the data that the run was trained on, if it does.
std::optional<std::string> change_of_data(const Plan& plan, const Job& recorded,
                                          const Provenance& before);

/// Throws if the model's graph or the data has changed, or the new number of steps is unusable.
void check_resumed_plan(const Plan& plan, const Job& recorded, const Manifest& manifest);

}  // namespace edl
