// Normalises the spelling of a column's category, id or class, so that equal values hash alike.
#pragma once

#include <string>
#include <string_view>

#include "core/base/hash.h"
#include "core/formats/values.h"
#include "core/store/column.h"

namespace edl {

/// Returns the normalised spelling of `text`, which must be trimmed already. The result points into
/// `text`, `scratch` or static memory.
inline std::string_view normalized_value(const Column& column, std::string_view text,
                                         std::string& scratch) {
  // One flag turns on three parsing rules: `$1,200` is a number, `['a', 'b']` is a list, and an id
  // is normalised like a category. Only the last matters here.
  if (column.kind == Column::Kind::id && !column.reads_money_and_lists) return text;
  if (column.reads_boolean_words) {
    if (const std::optional<bool> truth = parse_boolean(text)) return *truth ? "1" : "0";
  }
  return normalized_category(text, scratch);
}

inline uint64_t value_id(const Column& column, std::string_view text) {
  std::string scratch;
  return hash_text(normalized_value(column, text, scratch));
}

}  // namespace edl
