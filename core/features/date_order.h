// Whether a column's dates, such as 03/04/2021, have the day or the month first.
#pragma once

#include <string>

#include "core/features/column_stats.h"
#include "core/features/feature.h"

namespace edl {

/// Sets the job's pattern, and the order that it implies.
void set_date_format(const std::string& format, Column& column);

/// The order that the job states, else the one that the values show, else the column's own.
Column::DateOrder date_order_of(const Column& column, const ColumnStats& seen);

/// After a whole pass: throws a UserError when the values show both orders, or need one that is
/// unknown.
void check_date_order(const Feature& feature, const ColumnStats& seen);

}  // namespace edl
