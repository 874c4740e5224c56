#include "core/predictions/prediction_columns.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace edl {
namespace {

using ColumnSource = PredictionColumn::Source;

void add_class_columns(const Schema& schema, std::vector<PredictionColumn>& columns) {
  for (size_t index = 0; index < schema.classes.size(); ++index) {
    columns.push_back({"probability_" + schema.classes[index], ColumnSource::probability, index});
  }
}

std::vector<PredictionColumn> usual_columns(const Schema& schema, const std::string& key) {
  std::vector<PredictionColumn> columns;
  if (!key.empty()) columns.push_back({key, ColumnSource::key});
  columns.push_back({"prediction", ColumnSource::prediction});
  if (schema.task == Task::binary) columns.push_back({"probability", ColumnSource::probability, 1});
  if (schema.task == Task::multiclass) add_class_columns(schema, columns);
  return columns;
}

UserError unknown_column(const std::string& source, const std::vector<PredictionColumn>& offered,
                         bool has_key) {
  std::vector<std::string> names;
  names.reserve(offered.size());
  for (const PredictionColumn& column : offered) names.push_back(column.name);
  return UserError(
      {.code = "invalid_command",
       .message =
           fmt::format("`--columns` names {}, which predictions do not have", backticked(source)),
       .hint = suggestion(source, names) +
               (has_key ? "" : "; to copy a column of the data, name it in `data.key`")});
}

std::vector<PredictionColumn> requested_columns(const Schema& schema, const std::string& key,
                                                const std::vector<std::string>& requested) {
  std::vector<PredictionColumn> offered = usual_columns(schema, "");
  if (schema.task == Task::binary) add_class_columns(schema, offered);
  if (!key.empty()) {
    offered.insert(offered.end(), {{key, ColumnSource::key}, {"key", ColumnSource::key}});
  }
  const auto find = [&](const std::string& name) {
    return std::ranges::find(offered, name, &PredictionColumn::name);
  };

  std::vector<PredictionColumn> columns;
  for (const std::string& request : requested) {
    // A class's name may hold a `=`, as `<=50K` does.
    const size_t equals = find(request) == offered.end() ? request.find('=') : std::string::npos;
    const std::string source = equals == std::string::npos ? request : request.substr(equals + 1);
    const auto found = find(source);
    if (found == offered.end()) throw unknown_column(source, offered, !key.empty());
    columns.emplace_back(*found).name = request.substr(0, equals);
  }
  return columns;
}

}  // namespace

std::vector<PredictionColumn> prediction_columns(const Schema& schema, const std::string& key,
                                                 const std::vector<std::string>& requested) {
  std::vector<PredictionColumn> columns =
      requested.empty() ? usual_columns(schema, key) : requested_columns(schema, key, requested);
  std::set<std::string> names;
  for (const PredictionColumn& column : columns) {
    if (names.insert(column.name).second) continue;
    throw UserError(
        {.code = "invalid_command",
         .message = "two columns of the predictions would be named " + backticked(column.name),
         .hint = "give each its own name, as in `--columns Id=key,Label=prediction`"});
  }
  return columns;
}

}  // namespace edl
