#pragma once

#include <string_view>

#include "core/job/planning.h"

namespace edl::test {

/// Plans a job on `synthetic:N` data without touching a disk, for two cores and the folder `/run`.
inline Plan synthetic_plan(std::string_view job_toml) {
  const CheckedJob checked = check_job(config::parse_toml(job_toml, "job.toml"),
                                       {.usable_cores = 2, .for_training = true});
  const PrepareContext silent{.warn = [](const Diagnostic&) {},
                              .progress = [](std::string_view, int64_t, int64_t) {}};
  Plan plan = make_training_plan(checked, nullptr, silent);
  plan.run_folder = "/run";
  return plan;
}

}  // namespace edl::test
