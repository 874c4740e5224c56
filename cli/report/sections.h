// The sections of `edl report`'s page, as HTML. A section with nothing to show is empty.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/report/recorded_run.h"

namespace edl {

/// The training runs that the page shows. A run's index chooses its colour.
using Runs = std::span<const RecordedRun>;

/// The name of every metric that some run has, with `loss` last.
std::vector<std::string> metric_names(Runs runs);

std::string run_result(const RecordedRun& run);  // One run's status, step count and scores.
/// The runs side by side: their results, and the job settings that differ.
std::string compared_results(Runs runs);
std::string training_charts(Runs runs);
std::string error_charts(Runs runs);  // Charts of the prediction errors on the validation data.
/// Each class's precision and recall, and the confusion matrix. `has_weights` means that the
/// records are weighted.
std::string class_tables(const RecordedBreakdown& errors, bool has_weights);
/// Each run's worker counts over time, and its events, such as faults and checkpoints.
std::string cluster_timelines(Runs runs);

}  // namespace edl
