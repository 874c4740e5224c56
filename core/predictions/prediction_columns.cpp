// Chooses the columns of a file of predictions. `keys` are the data columns that the job lists in
// `data.key`, which are copied to the file to identify each record. A column is {name, source,
// index, target index}, where the index picks a key, a class or a raw output, as the source says.
// `target.qualified` prefixes a name with the target's own, if any, as in `click.prediction`.
#include "core/predictions/prediction_columns.h"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/mapped.h"
#include "core/base/text.h"

namespace edl {
namespace {

using ColumnSource = PredictionColumn::Source;

void add_class_columns(const Schema& schema, size_t target_index,
                       std::vector<PredictionColumn>& columns) {
  const Target& target = schema.targets[target_index];
  for (size_t i = 0; i < target.classes.size(); ++i) {
    columns.push_back({target.qualified("probability_" + target.classes[i]),
                       ColumnSource::probability, i, target_index});
  }
}

void add_key_columns(const std::vector<std::string>& keys, std::vector<PredictionColumn>& columns) {
  for (size_t index = 0; index < keys.size(); ++index) {
    columns.push_back({keys[index], ColumnSource::key, index});
  }
}

std::vector<PredictionColumn> default_columns(const Schema& schema,
                                              const std::vector<std::string>& keys) {
  std::vector<PredictionColumn> columns;
  add_key_columns(keys, columns);
  for (size_t index = 0; index < schema.targets.size(); ++index) {
    const Target& target = schema.targets[index];
    // With `--layer NAME`, that layer's `layer_width` outputs are written instead of predictions.
    // Without it, `layer_width` is 0.
    for (size_t i = 0; std::cmp_less(i, target.layer_width); ++i) {
      columns.push_back({fmt::format("{}_{}", target.name, i), ColumnSource::output, i});
    }
    if (target.layer_width > 0) continue;
    // A retrieval model's prediction is its raw output: the score of the record's query and item.
    const auto source =
        target.task == Task::retrieval ? ColumnSource::output : ColumnSource::prediction;
    columns.push_back({target.qualified("prediction"), source, 0, index});
    if (target.task == Task::binary) {
      columns.push_back({target.qualified("probability"), ColumnSource::probability, 1, index});
    }
    if (target.task == Task::multiclass) add_class_columns(schema, index, columns);
  }
  return columns;
}

UserError unknown_column(const std::string& source, const std::vector<PredictionColumn>& offered) {
  const std::vector<std::string> names = mapped(offered, &PredictionColumn::name);
  return command_error(
      fmt::format("`--columns` names {}, which predictions do not have", backticked(source)),
      suggestion(source, names) + "; to copy a column of the data, list it in `data.key`");
}

std::vector<PredictionColumn> requested_columns(const Schema& schema,
                                                const std::vector<std::string>& keys,
                                                const std::vector<std::string>& requested) {
  std::vector<PredictionColumn> offered = default_columns(schema, {});
  for (size_t index = 0; index < schema.targets.size(); ++index) {
    if (schema.targets[index].task == Task::binary) add_class_columns(schema, index, offered);
  }
  add_key_columns(keys, offered);
  if (keys.size() == 1) offered.push_back({"key", ColumnSource::key});
  const auto find = [&](const std::string& name) {
    return std::ranges::find(offered, name, &PredictionColumn::name);
  };

  std::vector<PredictionColumn> columns;
  for (const std::string& request : requested) {
    // A request is `NAME` or `NAME=SOURCE`. It is first tried whole, since a class's name may hold
    // a `=`, as `<=50K` does.
    const size_t equals = find(request) == offered.end() ? request.find('=') : std::string::npos;
    const std::string source = equals == std::string::npos ? request : request.substr(equals + 1);
    const auto found = find(source);
    if (found == offered.end()) throw unknown_column(source, offered);
    columns.emplace_back(*found).name = request.substr(0, equals);
  }
  return columns;
}

}  // namespace

std::vector<PredictionColumn> prediction_columns(const Schema& schema,
                                                 const std::vector<std::string>& keys,
                                                 const std::vector<std::string>& requested) {
  std::vector<PredictionColumn> columns = requested.empty()
                                              ? default_columns(schema, keys)
                                              : requested_columns(schema, keys, requested);
  std::set<std::string> names;
  for (const PredictionColumn& column : columns) {
    if (names.insert(column.name).second) continue;
    throw command_error("two columns of the predictions would be named " + backticked(column.name),
                        "give each its own name, as in `--columns Id=key,Label=prediction`");
  }
  return columns;
}

}  // namespace edl
