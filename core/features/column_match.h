#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/features/data_options.h"
#include "core/formats/column_names.h"

namespace edl {

/// Whether a name or glob in `patterns` stands for the column `name`, which must be normalised:
/// case-folded, with `_` for spaces. `header` is the file's column names, which a pattern may also
/// pick by position.
inline bool covers_column(const std::vector<std::string>& patterns, const std::string& name,
                          const std::vector<std::string>& header) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return resolve_column(pattern, header) == name || matches_column(pattern, name);
  });
}

/// The column names and globs to which the job gives a role (number, category, id...), in lists
/// such as `data.numeric` or in the [features.NAME] tables of its TOML file.
inline std::vector<std::string> patterns_with_roles(const DataOptions& options) {
  std::vector<std::string> patterns;
  for (const auto* list : {&options.numeric, &options.categorical, &options.ids, &options.datetime,
                           &options.text_columns}) {
    patterns.insert(patterns.end(), list->begin(), list->end());
  }
  for (const FeatureOptions& table : options.features) {
    std::ranges::move(table.column_patterns(), std::back_inserter(patterns));
  }
  return patterns;
}

}  // namespace edl
