// All that is checked before training starts, for `edl train` and `edl check`. Mistakes are thrown
// as UserError.
#pragma once

#include <string>

#include "cli/terminal/console.h"
#include "core/base/file_system.h"
#include "core/checkpoint/catalog.h"
#include "core/job/planning.h"

namespace edl {

/// Also shows the job's warnings, and has the console point into it.
CheckedJob check_training_job(const config::Node& table, Console& console);

/// Starts from the seed, or from `model.init_from`.
Plan plan_new_run(CheckedJob checked, FileSystem& files, Console& console);

/// `table` is the job as written. It is checked here, once the run has filled in what it leaves
/// open.
Plan plan_resumed_run(const config::Node& table, const Checkpoint& checkpoint, Console& console);

/// For people: the data, its features, the steps and the cluster. Each line ends with a newline.
std::string plan_summary(const Plan& plan);

/// Tells of settings that do less than they seem to.
void advise_on(const Plan& plan, Console& console);

}  // namespace edl
