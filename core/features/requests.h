// Matches the job's lists, such as `data.numeric`, and its [features] tables to the columns.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/features/inferred_schema.h"

namespace edl {

struct ColumnRequests {
  /// By the column's normalised name. No entry: inferred. An empty entry: ignored.
  std::map<std::string, std::vector<FeatureRequest>> by_column;
  std::string weight;             // The column of record weights, or empty.
  std::vector<std::string> keys;  // The columns of `data.key`, which are copied into predictions.
};

/// A name beats a glob, `ignore` beats another list's glob, and a table that decides a type beats a
/// list. Each table that names a column makes a feature of it. Throws a UserError for a column that
/// does not exist, and for claims that contradict each other.
ColumnRequests match_requests(const InferenceInput& input, const DataStats& stats,
                              std::vector<Diagnostic>& warnings);

}  // namespace edl
