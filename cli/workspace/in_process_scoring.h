// `edl evaluate` and `edl predict` on small data, where starting a cluster would take most of the
// time. This process runs the same scoring code as a cluster's workers and master, so the results
// match a cluster's bit for bit.
#pragma once

#include "cli/terminal/console.h"
#include "core/checkpoint/catalog.h"
#include "core/job/plan.h"
#include "core/supervisor/outcome.h"

namespace edl {

/// Whether scoring the plan's data takes about a second or less, and the model has no plug-in.
/// A plug-in needs a cluster, which can survive and report its crash.
bool suits_one_process(const Plan& plan);

Outcome score_in_process(const Plan& plan, FileSystem& files, const Checkpoint& checkpoint,
                         Console& console);

}  // namespace edl
