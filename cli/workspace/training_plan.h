// Checks a training job and makes its plan (the resolved job, the fitted features and the imported
// data), for `edl train` and `edl check`. Mistakes are thrown as UserError.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/terminal/console.h"
#include "core/base/file_system.h"
#include "core/checkpoint/catalog.h"
#include "core/job/planning.h"

namespace edl {

/// Checks the job and shows its warnings. `table` is the job's parsed TOML. Later diagnostics on
/// `console` point at the job's lines. If the job key `model.def` is "auto" or absent, a model is
/// first chosen to suit the data. Under `data.follow`, which trains on files as they arrive, that
/// choice looks at `first_files` alone.
CheckedJob check_training_job(const config::Node& table, Console& console,
                              const std::vector<std::string>& first_files = {});

/// Plans a run from scratch, or from the weights that the job key `model.init_from` names.
Plan plan_new_run(CheckedJob checked, FileSystem& files, Console& console);

/// `table` is the job's TOML as written. It is checked after the keys that it omits are filled in
/// from the checkpoint's job. `logged` is the run's log of segments: the groups of data files that
/// it began to train on, in order.
Plan plan_resumed_run(const config::Node& table, const Checkpoint& checkpoint,
                      std::span<const Segment> logged, Console& console);

/// A summary of the data, features, steps and cluster. Each line ends with a newline.
std::string plan_summary(const Plan& plan);

/// Prints a note for each setting that does less than it seems to.
void print_notes(const Plan& plan, Console& console);

}  // namespace edl
