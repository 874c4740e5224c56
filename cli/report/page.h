// cli/report: the HTML page that `edl report` writes. It reads the files of finished or live runs
// through cli/workspace, and changes nothing.
#pragma once

#include <span>
#include <string>

#include "cli/report/recorded_run.h"

namespace edl {

/// A self-contained HTML page without scripts.
std::string report_page(std::span<const RecordedRun> runs);

}  // namespace edl
