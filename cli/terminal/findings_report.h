// The results of `edl evaluate --by` and `--importance`.
#pragma once

#include <string>
#include <vector>

#include "core/base/json.h"
#include "core/metrics/scoring_result.h"

namespace edl {

/// Tables of the scores per value of the column `by`, and of importance, each after a blank line.
std::string findings_text(const std::vector<Finding>& findings, const std::string& by);

/// An object with `by` and `importance`, as far as there are such findings.
Json findings_json(const std::vector<Finding>& findings, const std::string& by);

}  // namespace edl
