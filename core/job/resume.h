// Decides whether a job may resume a training run from its checkpoint. A change that would alter
// what was trained is thrown as a UserError that names it. `recorded` is the job that the
// checkpoint stores, and a "key" is a job key, such as `train.epochs`. A Plan is the job with its
// data and model prepared.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/checkpoint/manifest.h"
#include "core/job/plan.h"

namespace edl {

/// Builds a "cannot resume" error. `remedy` tells the user what would let the run go on.
Diagnostic refusal_to_resume(const std::string& cause, std::string key, std::string_view remedy);

/// Returns `table`, the job's TOML as written, with the `recorded` value of each key that it does
/// not state, so that a changed default cannot affect a resumed run. [cluster] is not inherited, as
/// the job may now run elsewhere. Nor is a `train.max_steps` that the run has already reached:
/// `version` is the number of steps that the checkpoint was trained for.
config::Node with_recorded_keys(config::Node table, Job recorded, int64_t version);

struct KeyChange {
  std::string key;  // The full name, with dots.
  std::string now;  // `now` and `before` are TOML values, or `not set`.
  std::string before;
};

std::vector<KeyChange> changed_keys(const Job& now, const Job& before);

/// Throws if a key that must stay the same has changed. Both jobs must have their defaults filled
/// in. Reads no data.
void check_resumed_job(const Job& job, const Job& recorded);

/// How the plan's training data differs from the data that the run was trained on, if it does.
std::optional<std::string> change_of_data(const Plan& plan, const Job& recorded,
                                          const Provenance& before);

/// Throws if the model's graph or the data has changed, if the job would end before the
/// checkpoint's step, or if its new length would change the learning rates of past steps.
void check_resumed_plan(const Plan& plan, const Job& recorded, const Manifest& manifest);

}  // namespace edl
