// Dates and times in their usual spellings. A time without a zone is in UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace edl {

struct Timestamp {
  /// What the spelling shows of the order of day and month: `25/12/2021` has the day first.
  enum class Order : uint8_t { plain, day_first, month_first, either };

  double seconds = 0;  // Since 1970 in UTC, to the microsecond. A time of day is on 1 January 1970.
  Order order = Order::plain;
};

/// A date, a time of day or both, which is not a bare number. `day_first` decides `03/04/2021`.
std::optional<Timestamp> parse_time(std::string_view text, bool day_first);

/// Reads a date or time written as one number: 20240103 or 20240103101500.
std::optional<Timestamp> compact_time(double number);

/// A compact time, a year, a spreadsheet's day number, or a Unix time in seconds, milliseconds,
/// microseconds or nanoseconds. The number's size tells which.
std::optional<Timestamp> time_of_number(double number);

/// `format` is a pattern of strptime's.
std::optional<Timestamp> parse_time_as(const std::string& format, std::string_view text);

}  // namespace edl
