// Writes a record's predictions as a JSON object. `keys` are the record's identifying columns,
// which the job lists in `data.key`.
#include "core/predictions/json_rows.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/base/mapped.h"

namespace edl {
namespace {

void append_json_string(std::string_view text, std::string& out) {
  const bool needs_no_escapes = std::ranges::all_of(text, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  });
  if (needs_no_escapes) {
    out.append("\"").append(text).append("\"");
  } else {
    out += Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
}

std::string json_string(std::string_view text) {
  std::string quoted;
  append_json_string(text, quoted);
  return quoted;
}

}  // namespace

JsonRows::JsonRows(const Schema& schema, std::vector<PredictionColumn> columns)
    : values_(schema),
      columns_(std::move(columns)),
      name_prefixes_(mapped(
          columns_, [](const PredictionColumn& column) { return json_string(column.name) + ':'; })),
      classes_(mapped(schema.targets, [](const Target& target) {
        return has_integer_classes(target) ? target.classes : mapped(target.classes, json_string);
      })) {}

void JsonRows::append(std::span<const std::optional<std::string>> keys,
                      std::span<const float> outputs, std::string& out) const {
  out += '{';
  const size_t start = out.size();
  for (size_t i = 0; i < columns_.size(); ++i) {
    const PredictionColumn& column = columns_[i];
    const bool is_key = column.source == PredictionColumn::Source::key;
    if (is_key && !keys[column.index]) continue;
    if (out.size() > start) out += ',';
    out += name_prefixes_[i];
    if (is_key) {
      append_json_string(*keys[column.index], out);
    } else {
      append_value(column, outputs, out);
    }
  }
  out += '}';
}

void JsonRows::append_value(const PredictionColumn& column, std::span<const float> outputs,
                            std::string& out) const {
  const PredictedValue value = values_.of(column, outputs);
  if (value.class_index) {  // `classes_` has each target's class names, already as JSON.
    out += classes_[column.target][*value.class_index];
  } else if (!values_.append_number(column, value.number, out)) {
    out += "null";  // The number is NaN or infinite.
  }
}

}  // namespace edl
