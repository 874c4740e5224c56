// The sections of `edl report`'s page, as HTML. A section with nothing to show is empty.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/report/recorded_run.h"

namespace edl {

/// A run's place in the list chooses its colour.
using Runs = std::span<const RecordedRun>;

/// The metrics of any of the runs, with `loss` last.
std::vector<std::string> metric_names(Runs runs);

std::string run_result(const RecordedRun& run);  // One run's status, version and scores.
/// The runs side by side: their results, and the keys in which their jobs differ.
std::string compared_results(Runs runs);
std::string training_charts(Runs runs);
std::string error_charts(Runs runs);
/// Each class's precision and recall, and the confusion matrix.
std::string class_tables(const RecordedErrors& errors, bool has_weights);
std::string cluster_timelines(Runs runs);

}  // namespace edl
