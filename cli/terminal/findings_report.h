// Formats the findings of `edl evaluate --by` and `--importance`. A finding is the metrics of the
// records with one value of the column `by`, or one column's importance.
#pragma once

#include <string>
#include <vector>

#include "core/base/json.h"
#include "core/metrics/scoring_result.h"

namespace edl {

/// Text tables of the metrics per value of `by`, and of importance, each after a blank line.
std::string findings_text(const std::vector<Finding>& findings, const std::string& by);

/// An object with the member "by" unless `by` is empty, and "importance" if any was measured.
Json findings_json(const std::vector<Finding>& findings, const std::string& by);

}  // namespace edl
