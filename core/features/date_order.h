// Whether a column's dates, such as 03/04/2021, have the day or the month first.
#pragma once

#include <string>

#include "core/features/column_stats.h"
#include "core/features/feature.h"

namespace edl {

/// Sets the column's strptime pattern, and the order of day and month that it implies.
void set_date_format(const std::string& format, Column& column);

/// The order that the column's strptime pattern implies, else the order that `stats`, the
/// statistics of its values, shows, else `column.date_order`.
Column::DateOrder date_order_of(const Column& column, const ColumnStats& stats);

/// Given all records' statistics, throws a UserError if the dates mix both orders or are ambiguous.
void check_date_order(const Feature& feature, const ColumnStats& stats);

}  // namespace edl
