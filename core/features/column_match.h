#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/formats/column_names.h"

namespace edl {

/// Whether a name or glob in `patterns` stands for the column whose normalised name is `key`.
inline bool covers_column(const std::vector<std::string>& patterns, const std::string& key,
                          const std::vector<std::string>& header) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return resolve_column(pattern, header) == key || matches_column(pattern, key);
  });
}

}  // namespace edl
