// Dates and times in their common spellings. A time without a zone is in UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace edl {

struct Timestamp {
  /// What the spelling shows of the order of day and month: `25/12/2021` has the day first.
  /// `either` is ambiguous, like `03/04/2021`. `unambiguous` needs no choice, like `2021-04-03`.
  enum class Order : uint8_t { unambiguous, day_first, month_first, either };

  double seconds = 0;  // Since 1970 in UTC, to the microsecond. A time of day is on 1 January 1970.
  Order order = Order::unambiguous;
};

/// Parses a date, a time of day or both, but not a bare number. `day_first` says how to read an
/// ambiguous date such as `03/04/2021`.
std::optional<Timestamp> parse_time(std::string_view text, bool day_first);

/// Reads only `2021-04-03`, alone or before ` 10:15:00` or `T10:15:00` and up to six decimals. It
/// gives what `parse_time` gives for those, many times faster.
std::optional<Timestamp> parse_iso_time(std::string_view text);

/// Reads a date or time written as one number: 20240103 or 20240103101500.
std::optional<Timestamp> time_from_yyyymmdd(double number);

/// Reads a number as yyyymmdd[hhmmss], a year, a spreadsheet's day number, or a Unix time in
/// seconds, milliseconds, microseconds or nanoseconds. The number's magnitude tells which.
std::optional<Timestamp> time_of_number(double number);

/// `format` is a pattern of strptime's.
std::optional<Timestamp> parse_time_as(const std::string& format, std::string_view text);

}  // namespace edl
