// Finds the columns that a job names.
#pragma once

#include <string>
#include <vector>

namespace edl {

/// The key of the column that `name` stands for in a file with this header: the column of that
/// name, or else the one at that position.
std::string resolve_column(const std::string& name, const std::vector<std::string>& header);

std::vector<std::string> resolve_columns(std::vector<std::string> names,
                                         const std::vector<std::string>& header);

/// Whether a shell pattern matches a column's key, in any letter case.
bool matches_column(const std::string& pattern, const std::string& key);

}  // namespace edl
