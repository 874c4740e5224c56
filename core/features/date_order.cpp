// Decides whether a column's dates, such as 03/04/2021, have the day or the month first.
#include "core/features/date_order.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/times.h"

namespace edl {

void set_date_format(const std::string& format, Column& column) {
  column.date_format = format;
  const size_t day = std::min(format.find("%d"), format.find("%e"));
  const size_t month = format.find("%m");
  // A format with the year first does not tell the order in dates that have the year last.
  if (std::max(day, month) == std::string::npos || format.find("%Y") < month) return;
  column.date_order = day < month ? Column::DateOrder::day_first : Column::DateOrder::month_first;
}

Column::DateOrder date_order_of(const Column& column, const ColumnStats& stats) {
  using enum Column::DateOrder;
  if (!column.is_timestamp || (!column.date_format.empty() && column.date_order != unknown))
    return column.date_order;
  // `day_first_date` and `month_first_date` are sample dates of the column that can be read only
  // one way, such as 25/04/2021.
  if (!stats.day_first_date.empty()) return day_first;
  if (!stats.month_first_date.empty()) return month_first;
  for (const std::string_view text : stats.first_values()) {
    const Timestamp::Order order =
        parse_time(text, /*day_first=*/false).value_or(Timestamp{}).order;
    if (order == Timestamp::Order::day_first) return day_first;
    if (order == Timestamp::Order::month_first) return month_first;
  }
  return column.date_order;
}

void check_date_order(const Feature& feature, const ColumnStats& stats) {
  const bool shows_both = !stats.day_first_date.empty() && !stats.month_first_date.empty();
  if (!shows_both &&
      (stats.ambiguous_date.empty() || feature.column.date_order != Column::DateOrder::unknown))
    return;
  const std::string key = fmt::format("features.{}.format", feature.name);
  throw UserError(
      {.code = "invalid_data",
       .message =
           shows_both
               ? fmt::format("the column {} has the day first in {}, and the month first in {}",
                             backticked(feature.title), backticked(stats.day_first_date),
                             backticked(stats.month_first_date))
               : fmt::format("in the column {}, either the day or the month may come first in {}",
                             backticked(feature.title), backticked(stats.ambiguous_date)),
       .hint = fmt::format(R"(set {} to "%d/%m/%Y" or to "%m/%d/%Y")", backticked(key)),
       .key = key});
}

}  // namespace edl
