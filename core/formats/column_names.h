// Names a data file's columns, and finds them by name. Columns are matched by *key*: the name in
// lower case, with `_` for each run of spaces and underscores.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/formats/reader.h"

namespace edl {

/// The column for the record weight in a libsvm line that starts with `label:weight`.
inline constexpr std::string_view libsvm_weight_column = "label:weight";

/// Names for the `count` columns of a file that has no header: the job's `data.columns`, else the
/// training file's names, else the columns' positions. If there are more names than columns, the
/// file is taken to lack the label, whose name is left out. Throws if the counts still differ.
std::vector<std::string> names_for_columns(size_t count, const ReaderOptions& options,
                                           const Place& place);

/// Appends its position, from 0, to each name whose key is taken: `T, t` becomes `T, t_1`.
/// `training_header` is the training data's header, already made distinct. A column that is spelt
/// as in the training data gets the name that it has in `training_header`.
void make_names_distinct(std::vector<std::string>& names,
                         const std::vector<std::string>& training_header);

/// The key of the column that `name` stands for in a file with this header. An exact spelling wins,
/// then a match by key. Failing both, a `name` that is a number is read as a position.
std::string resolve_column(const std::string& name, const std::vector<std::string>& header);

/// The key of the column of record weights: the column `stated` by the job, else
/// `libsvm_weight_column` if the header has it, else "".
std::string resolve_weight_column(const std::string& stated,
                                  const std::vector<std::string>& header);

/// Whether a shell pattern matches a column's key, in any letter case.
bool matches_column(const std::string& pattern, const std::string& key);

/// Whether one of `names` has the key of `name`.
bool has_column(const std::vector<std::string>& names, std::string_view name);

/// `names` without those of the job's label columns.
std::vector<std::string> without_label(std::vector<std::string> names,
                                       const ReaderOptions& options);

}  // namespace edl
