// `edl evaluate` and `edl predict` on small data, where starting a cluster would take most of the
// time. A worker's engine hands its scores straight to the master's collector, so the results are
// a cluster's, bit for bit.
#pragma once

#include "cli/terminal/console.h"
#include "core/checkpoint/catalog.h"
#include "core/job/plan.h"
#include "core/supervisor/outcome.h"

namespace edl {

/// Whether the plan's data takes about a second or less, and the model has no plug-in, whose crash
/// a cluster would survive and report.
bool suits_one_process(const Plan& plan);

Outcome score_in_process(const Plan& plan, FileSystem& files, const Checkpoint& checkpoint,
                         Console& console);

}  // namespace edl
