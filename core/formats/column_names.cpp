// Names a data file's columns, and finds them by name. Columns are matched by key: the name in
// lower case, with `_` for each run of spaces and underscores.
#include "core/formats/column_names.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/input.h"

namespace edl {
namespace {

/// A header's names as its file spelt them, without the `_POSITION` that `make_names_distinct`
/// appends to a name whose key is taken.
std::vector<std::string> spellings_of(std::vector<std::string> names) {
  std::set<std::string> keys;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string suffix = fmt::format("_{}", i);
    const std::string stem = names[i].substr(0, names[i].rfind('_'));
    if (names[i].ends_with(suffix) && keys.contains(normalized_column_name(stem))) names[i] = stem;
    keys.insert(normalized_column_name(names[i]));
  }
  return names;
}

}  // namespace

void make_names_distinct(std::vector<std::string>& names,
                         const std::vector<std::string>& training_header) {
  // A column that is spelt as in the training data gets the name that it had there.
  const std::vector<std::string> spellings = spellings_of(training_header);
  std::multimap<std::string_view, size_t> unmatched;  // Positions in `training_header`, in order.
  for (size_t i = 0; i < spellings.size(); ++i) unmatched.emplace(spellings[i], i);
  // Say the training header `t,t` became `t,t_1`. If this file has a column spelt `t_1`, that
  // column keeps the name, and a second `t` does not take it.
  const std::set<std::string> original_names(names.begin(), names.end());

  std::set<std::string> keys;
  std::vector<size_t> others;  // The positions in `names` that match no training column.
  for (size_t i = 0; i < names.size(); ++i) {
    const auto match = unmatched.lower_bound(names[i]);
    if (match == unmatched.end() || match->first != names[i] ||
        (training_header[match->second] != names[i] &&
         original_names.contains(training_header[match->second]))) {
      others.push_back(i);
      continue;
    }
    names[i] = training_header[match->second];
    keys.insert(normalized_column_name(names[i]));
    unmatched.erase(match);
  }
  for (const size_t i : others) {
    while (!keys.insert(normalized_column_name(names[i])).second) names[i] += fmt::format("_{}", i);
  }
}

// The key of the column that a job calls `name`, which may also be a position from 0.
std::string resolve_column(const std::string& name, const std::vector<std::string>& header) {
  std::string key = normalized_column_name(name);
  if (std::ranges::count(header, name) > 0) return key;
  for (size_t i = 0; i < header.size(); ++i) {
    if (header[i].starts_with(name) && header[i].substr(name.size()) == fmt::format("_{}", i) &&
        spellings_of(header)[i] == name) {
      return normalized_column_name(header[i]);
    }
  }
  const std::optional<uint64_t> position = parse_index(key);
  if (!position || *position >= header.size() || has_column(header, key)) return key;
  return normalized_column_name(header[*position]);
}

std::string resolve_weight_column(const std::string& stated,
                                  const std::vector<std::string>& header) {
  if (!stated.empty()) return resolve_column(stated, header);
  // LIBSVM lines that start with `label:weight` give a column of weights, which is the default.
  return std::string(has_column(header, libsvm_weight_column) ? libsvm_weight_column : "");
}

bool matches_column(const std::string& pattern, const std::string& key) {
  return pattern.find_first_of("*?[") != std::string::npos &&
         matches_glob(normalized_column_name(pattern), key);
}

bool has_column(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::count(names, normalized_column_name(name), normalized_column_name) > 0;
}

std::vector<std::string> without_label(std::vector<std::string> names,
                                       const ReaderOptions& options) {
  std::erase_if(names, [&](const std::string& name) {
    return normalized_column_name(name) == options.label || has_column(options.task_labels, name);
  });
  return names;
}

std::vector<std::string> names_for_columns(size_t count, const ReaderOptions& options,
                                           const Place& place) {
  std::vector<std::string> names =
      options.columns.empty() ? options.training_header : options.columns;
  if (names.empty()) {
    while (names.size() < count) names.push_back(positional_name(names.size()));
  }
  const size_t name_count = names.size();
  if (name_count != count) names = without_label(std::move(names), options);
  if (names.size() == count) return names;
  const std::string found = counted(static_cast<int64_t>(count), "column");
  if (options.columns.empty()) {
    refuse_file(place,
                fmt::format("this file has {} and no header, and the training data has {}", found,
                            name_count),
                "give it the same columns, or a header that names its own");
  }
  refuse_file(place,
              fmt::format("this file has {}, and `data.columns` names {}", found, name_count),
              "name every column, or set `data.delimiter` if the row is split wrongly");
}

}  // namespace edl
