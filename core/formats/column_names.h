// A column's key is its name in lower case, with `_` for each run of spaces and underscores.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/formats/reader.h"

namespace edl {

inline constexpr std::string_view libsvm_weight_column = "label:weight";

/// Names for the `count` columns of a file that has no header: the job's, else the training
/// file's, else their positions. One column fewer means that the label is left out.
std::vector<std::string> names_for_columns(size_t count, const ReaderOptions& options,
                                           const Place& place);

/// Appends its position to a name whose key is taken: after `T`, `t` becomes `t_1`. A name spelt as
/// in the training data, whose distinct names are `expected`, becomes what it became there.
void make_names_distinct(std::vector<std::string>& names, const std::vector<std::string>& expected);

/// The key of the column that `name` stands for in a file with this header: the column that is
/// spelt exactly so, else the one of that key, else the one at that position.
std::string resolve_column(const std::string& name, const std::vector<std::string>& header);

/// The key of the column of record weights: the one that is `stated`, else libsvm's, else none.
std::string resolve_weight_column(const std::string& stated,
                                  const std::vector<std::string>& header);

/// Whether a shell pattern matches a column's key, in any letter case.
bool matches_column(const std::string& pattern, const std::string& key);

/// Whether one of `names` has the key of `name`.
bool has_column(const std::vector<std::string>& names, std::string_view name);

std::vector<std::string> without_label(std::vector<std::string> names,
                                       const ReaderOptions& options);

}  // namespace edl
