// Works out what the job asks of each data column, from its lists of columns, such as
// `data.numeric`, and its [features.NAME] TOML tables.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/features/inferred_schema.h"

namespace edl {

struct ColumnRequests {
  /// The features that the job asks to make from each column, by the column's normalised name. A
  /// column with no entry has its type inferred, and one with an empty entry is ignored.
  std::map<std::string, std::vector<FeatureRequest>> by_column;
  std::string weight;                          // The column of record weights, or empty.
  std::vector<std::string> record_id_columns;  // From `data.key`. Copied into predictions.
};

/// Where several settings match a column, an exact name beats a glob, `data.ignore` beats another
/// list's glob, and the `type` key of a [features] table beats a list's type. Each [features] table
/// that names a column makes a feature of it. Throws a UserError for a column that does not exist,
/// and for settings that contradict each other.
ColumnRequests match_requests(const SchemaInferenceInput& input, const DataStats& stats,
                              std::vector<Diagnostic>& warnings);

}  // namespace edl
