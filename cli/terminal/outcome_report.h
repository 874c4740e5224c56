// Turns a cluster's Outcome into text, JSON and an exit status.
#pragma once

#include <string>
#include <vector>

#include "cli/terminal/console.h"
#include "core/supervisor/outcome.h"

namespace edl {

/// Shows a failure on stderr. Returns an object with `status`, and with `error` after a failure.
Json report_outcome(const Outcome& outcome, Console& console);

int exit_status_of(const Outcome& outcome);

bool is_of_retrieval(const MetricValues& metrics);

/// What scored `baseline`: a constant prediction, or for retrieval the most popular items.
std::string baseline_name(const MetricValues& baseline);

/// Adds a name and a value per metric, for `aligned`.
void add_metric_rows(const MetricValues& metrics, const MetricValues& baseline,
                     std::vector<std::vector<std::string>>& rows);

}  // namespace edl
