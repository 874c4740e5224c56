// Reports each column's share of values that are missing, or unseen (not in the vocabulary).
#pragma once

#include <string>
#include <vector>

#include "cli/terminal/console.h"
#include "core/job/drift.h"

namespace edl {

/// Lists the columns that have missing or unseen values, the largest shares first.
void say_drift(std::vector<ColumnDrift> columns, Console& console);

Json drift_json(const std::vector<ColumnDrift>& columns);

/// The names that `largest_drift_shares` gives its values.
std::vector<std::string> drift_share_names();

/// Returns two metrics, `missing` and `unseen`. Each is the largest such share of any column.
MetricValues largest_drift_shares(const std::vector<ColumnDrift>& columns);

}  // namespace edl
