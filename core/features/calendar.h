// Turns a timestamp into four categorical codes: its hour, weekday, month and day of the month, in
// UTC. The four are numbered in one shared range.
#pragma once

#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>

namespace edl {

/// The first code of the hours, the weekdays from Sunday, the months and the days of the month, and
/// then the number of codes. Saved models depend on these values.
inline constexpr std::array<int64_t, 5> calendar_starts = {0, 24, 31, 43, 74};

/// The codes of the hour, weekday, month and day of the month. `seconds` is Unix time.
inline std::array<int64_t, 4> calendar_codes(double seconds) {
  const std::chrono::sys_seconds timestamp(
      std::chrono::seconds(static_cast<int64_t>(std::floor(seconds))));
  const auto day = std::chrono::floor<std::chrono::days>(timestamp);
  const std::chrono::year_month_day date(day);
  return {calendar_starts[0] + std::chrono::floor<std::chrono::hours>(timestamp - day).count(),
          calendar_starts[1] + std::chrono::weekday(day).c_encoding(),
          calendar_starts[2] + static_cast<unsigned>(date.month()) - 1,
          calendar_starts[3] + static_cast<unsigned>(date.day()) - 1};
}

}  // namespace edl
