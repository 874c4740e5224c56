// Turns a job's Outcome (finished, stopped or failed) into text, JSON and an exit status.
#pragma once

#include <string>
#include <vector>

#include "cli/terminal/console.h"
#include "core/supervisor/outcome.h"

namespace edl {

/// Shows a failure on stderr. Returns an object with `status`, and with `error` after a failure.
Json report_outcome(const Outcome& outcome, Console& console);

int exit_status_of(const Outcome& outcome);

/// Whether these are the metrics of a retrieval model, such as `recall@10`.
bool is_of_retrieval(const MetricValues& metrics);

/// Names the trivial predictor whose metrics are `baseline`: a constant, or for retrieval a ranking
/// by popularity.
std::string baseline_name(const MetricValues& baseline);

/// Adds a row of two cells per metric: its name, and its value followed by the baseline's, if any.
void add_metric_rows(const MetricValues& metrics, const MetricValues& baseline,
                     std::vector<std::vector<std::string>>& rows);

}  // namespace edl
