// Heuristics that infer a data column's role: numeric, categorical, datetime or text. They use the
// column's name, its first values, and only statistics that do not depend on the role that it was
// parsed with, so scanning the data again with the inferred role gives the same answer.
#pragma once

#include <cstdint>
#include <string>

#include "core/features/column_stats.h"
#include "core/store/column.h"

namespace edl {

struct ColumnRole {
  std::string type;       // `numeric`, `categorical`, `datetime` or `text`.
  std::string separator;  // What splits a cell into a list. Empty if nothing does.
};

ColumnRole infer_role(const ColumnStats& seen);

/// Whether a column holds numbers, with at most a few stray words.
bool is_mostly_numbers(const ColumnStats& seen);

/// How many values of a numeric or timestamp column did not parse, and so were read as missing.
int64_t stray_values(const Column& column, const ColumnStats& seen);

/// Whether the column's first values all spell booleans.
bool starts_with_booleans(const ColumnStats& seen);

/// Whether all the values are booleans, and some are words such as `True` or `no`.
bool holds_boolean_words(const ColumnStats& seen);

/// Whether a column of words marks missing values by empty cells, so that its `NA` is a category.
bool has_na_category(const ColumnStats& seen);

/// Whether a word is a number with a unit, such as `12 kg`, or with commas, such as `1,5`.
bool is_number_with_unit(std::string text);

/// Whether the column's first values look like identifiers and are nearly all distinct. If so, the
/// full scan of the data measures how often its values repeat, for `is_row_id`.
bool may_be_row_id(const ColumnStats& seen);

/// Whether the column is a row id: nearly every one of the `records` has a value of its own.
bool is_row_id(const ColumnStats& seen, int64_t records);

}  // namespace edl
