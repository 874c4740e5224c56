// Parses dates and times in common formats, as text or as numbers.
#include "core/formats/times.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include "core/base/text.h"
#include "core/formats/values.h"

namespace edl {
namespace {

constexpr size_t max_time_bytes = 80;
constexpr double micros_per_second = 1e6;

constexpr std::array<std::string_view, 12> month_names = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

/// Hours east of UTC. Abbreviations with several common meanings, such as `IST`, are left out.
constexpr std::array<std::pair<std::string_view, int>, 19> zone_abbreviations = {{{"Z", 0},
                                                                                  {"UT", 0},
                                                                                  {"UTC", 0},
                                                                                  {"GMT", 0},
                                                                                  {"EST", -5},
                                                                                  {"EDT", -4},
                                                                                  {"CST", -6},
                                                                                  {"CDT", -5},
                                                                                  {"MST", -7},
                                                                                  {"MDT", -6},
                                                                                  {"PST", -8},
                                                                                  {"PDT", -7},
                                                                                  {"BST", 1},
                                                                                  {"CET", 1},
                                                                                  {"CEST", 2},
                                                                                  {"EET", 2},
                                                                                  {"EEST", 3},
                                                                                  {"JST", 9},
                                                                                  {"KST", 9}}};

struct CivilFields {
  int64_t year = 1970;
  int64_t month = 1;
  int64_t day = 1;
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t micros = 0;
};

/// Every parsed text comes through here, so that all spellings of one instant round the same way.
Timestamp timestamp_at(absl::Time time) {
  return {.seconds = static_cast<double>(absl::ToUnixMicros(time)) / micros_per_second};
}

std::optional<Timestamp> timestamp_of(const CivilFields& civil, absl::TimeZone zone = {}) {
  const absl::CivilDay day(civil.year, civil.month, civil.day);
  if (day.month() != civil.month || day.day() != civil.day || civil.hour > 24 ||
      civil.minute > 59 || civil.second > 60) {
    return std::nullopt;
  }
  const absl::CivilSecond second(civil.year, civil.month, civil.day, civil.hour, civil.minute,
                                 civil.second);
  return timestamp_at(absl::FromCivil(second, zone) + absl::Microseconds(civil.micros));
}

int64_t value_of_digits(std::string_view digits) {
  return static_cast<int64_t>(parse_index(digits.substr(0, 9)).value_or(0));
}

/// Reads one text from left to right: a weekday, a date, a time of day and a zone, all optional.
class TimeScanner {
 public:
  TimeScanner(std::string_view text, bool day_first) : rest_(text), day_first_(day_first) {}

  std::optional<Timestamp> scan() {
    if (take_name(weekday_names) > 0) skip(" ,.");
    take_date_fields();
    const bool has_date = !numbers_.empty() || named_month_ > 0;
    if (has_date) skip(" ,T_:");
    take("at ");
    if (clock_is_next() ? !take_clock() || !take_zone() : !has_date) return std::nullopt;
    skip(" ");
    // C's `ctime` puts the year last.
    if (named_month_ > 0 && numbers_.size() == 1 && !rest_.empty())
      numbers_.push_back(take_digits());
    if (!rest_.empty() || (has_date && !settle_date())) return std::nullopt;
    std::optional<Timestamp> timestamp = timestamp_of(civil_, zone_);
    if (timestamp) timestamp->order = order_;
    return timestamp;
  }

 private:
  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string_view skip(std::string_view characters) {
    const std::string_view passed = rest_.substr(0, rest_.find_first_not_of(characters));
    rest_.remove_prefix(passed.size());
    return passed;
  }

  std::string_view take_digits() { return skip("0123456789"); }

  [[nodiscard]] std::string_view next_word() const {
    return {rest_.begin(), std::ranges::find_if_not(rest_, absl::ascii_isalpha)};
  }

  /// Consumes one of `names` or its abbreviation. Returns its 1-based index, or 0 if none is next.
  int64_t take_name(std::span<const std::string_view> names) {
    const std::string word = lowercase(next_word());
    for (size_t i = 0; i < names.size() && word.size() >= 3; ++i) {
      if (!names[i].starts_with(word)) continue;
      rest_.remove_prefix(word.size());
      return static_cast<int64_t>(i) + 1;
    }
    return 0;
  }

  [[nodiscard]] bool clock_is_next() const {
    const size_t end = rest_.find_first_not_of("0123456789");
    return (is_compact_ && !rest_.empty()) || ((end == 1 || end == 2) && rest_[end] == ':');
  }

  void take_date_fields() {
    if (rest_.size() > 8 && rest_.find_first_not_of("0123456789") == 8 && rest_[8] == 'T') {
      numbers_ = {rest_.substr(0, 4), rest_.substr(4, 2), rest_.substr(6, 2)};
      separators_ = "--";
      is_compact_ = true;
      rest_.remove_prefix(8);
      return;
    }
    for (int field = 0; field < 3 && !clock_is_next(); ++field) {
      if (const std::string_view digits = take_digits(); !digits.empty()) {
        numbers_.push_back(digits);
        for (const std::string_view ordinal : {"st", "nd", "rd", "th", "日"}) take(ordinal);
      } else {
        if (named_month_ > 0) return;
        named_month_ = take_name(month_names);
        if (named_month_ == 0) return;
      }
      if (field < 2) separators_ += take("年") || take("月") ? "-" : skip("-/., ");
    }
  }

  bool set_year(std::string_view digits) {
    constexpr int64_t first_short_year = 69;  // Two-digit years mean 1969 to 2068, as in strptime.
    civil_.year = value_of_digits(digits);
    has_four_digit_year_ = digits.size() == 4;
    if (digits.size() == 2) civil_.year += civil_.year < first_short_year ? 2000 : 1900;
    return digits.size() == 2 || has_four_digit_year_;
  }

  /// Decides which of `numbers_` are the year, month and day. False if they are no date.
  bool settle_date() {
    if (numbers_.empty()) return false;
    const bool year_first = numbers_[0].size() == 4;
    if (!set_year(year_first ? numbers_.front() : numbers_.back())) return false;
    numbers_.erase(year_first ? numbers_.begin() : numbers_.end() - 1);
    if (std::ranges::any_of(numbers_, [](std::string_view digits) { return digits.size() > 2; }))
      return false;
    if (named_month_ > 0) {
      civil_.month = named_month_;
      if (!numbers_.empty()) civil_.day = value_of_digits(numbers_[0]);
      return year_first || !numbers_.empty();
    }
    if (numbers_.size() == 1) {
      civil_.month = value_of_digits(numbers_[0]);
      return year_first && numbers_[0].size() == 2 && (separators_ == "-" || separators_ == "/");
    }
    if (numbers_.empty() || (separators_ != "--" && separators_ != "//" && separators_ != ".."))
      return false;
    civil_.month = value_of_digits(numbers_[0]);
    civil_.day = value_of_digits(numbers_[1]);
    return year_first || settle_day_month_order();
  }

  bool settle_day_month_order() {
    using enum Timestamp::Order;
    const bool has_dots = separators_ == "..";  // Dates written with dots put the day first.
    // Until the swap, `civil_.month` is the first number written, and `civil_.day` the second.
    if (civil_.month != civil_.day && !has_dots) order_ = either;
    if (civil_.month > 12) order_ = day_first;
    if (civil_.day > 12) order_ = month_first;
    if (order_ == either ? day_first_ : order_ != month_first) std::swap(civil_.month, civil_.day);
    // Reject a text such as `1.2.10`, which is a software version and not a date.
    return separators_ == "//" || has_four_digit_year_ ||
           numbers_[0].size() + numbers_[1].size() == 4;
  }

  bool take_two_digits(int64_t& field) {
    if (rest_.size() < 2 || !is_digit(rest_[0]) || !is_digit(rest_[1])) return false;
    field = value_of_digits(rest_.substr(0, 2));
    rest_.remove_prefix(2);
    return true;
  }

  bool take_clock() {
    if (!take_two_digits(civil_.hour)) civil_.hour = value_of_digits(take_digits());
    take(":");
    if (!take_two_digits(civil_.minute)) return false;
    if ((take(":") || is_compact_) && take_two_digits(civil_.second) && (take(".") || take(","))) {
      std::string fraction(take_digits());
      fraction.resize(6, '0');
      civil_.micros = value_of_digits(fraction);
    }
    skip(" ");
    take("\u202F");  // A narrow no-break space.
    const std::string am_or_pm = lowercase(next_word());
    if (am_or_pm != "am" && am_or_pm != "pm") return true;
    rest_.remove_prefix(2);
    const bool is_valid = civil_.hour <= 12;
    civil_.hour = (civil_.hour % 12) + (am_or_pm == "pm" ? 12 : 0);
    return is_valid;
  }

  bool take_zone() {
    skip(" ");
    const std::string_view word = next_word();
    const auto* const known =
        std::ranges::find(zone_abbreviations, word, [](const auto& zone) { return zone.first; });
    if (known != zone_abbreviations.end()) {
      zone_ = absl::FixedTimeZone(known->second * 3600);
      take(word);
    } else if (!word.empty()) {
      // A name such as `Europe/Paris`. Dots are refused, so that the name cannot lead out of the
      // system's zoneinfo folder.
      const std::string name(std::exchange(rest_, {}));
      return name[word.size()] == '/' && name.find('.') == std::string::npos &&
             absl::LoadTimeZone(name, &zone_);
    }
    const bool is_west = take("-");
    if (is_west || take("+")) {
      int64_t hours = 0;
      int64_t minutes = 0;
      if (!take_two_digits(hours)) hours = value_of_digits(take_digits());
      take(":");
      take_two_digits(minutes);
      zone_ = absl::FixedTimeZone(static_cast<int>((hours * 60) + minutes) * (is_west ? -60 : 60));
    }
    skip(" ");
    // Go writes `+0000 UTC`, Java `+01:00[Europe/Paris]`, and JavaScript `+0100 (CET)`.
    take("UTC");
    if (rest_.starts_with('[') || rest_.starts_with('(')) rest_.remove_prefix(rest_.size());
    return true;
  }

  std::string_view rest_;
  bool day_first_;                         // Whether an ambiguous 03/04/2024 is the 3rd of April.
  bool is_compact_ = false;                // Whether the text is like 20240103T101500.
  std::vector<std::string_view> numbers_;  // The date's numbers, as written.
  std::string separators_;                 // The characters between the date's fields.
  int64_t named_month_ = 0;                // From 1 if the month is written as a word, else 0.
  bool has_four_digit_year_ = false;
  CivilFields civil_;
  absl::TimeZone zone_;
  /// What the text shows of the order of day and month. `unambiguous` means that no choice is
  /// needed.
  Timestamp::Order order_ = Timestamp::Order::unambiguous;
};

}  // namespace

std::optional<Timestamp> parse_iso_time(std::string_view text) {
  constexpr std::string_view pattern = "0000-00-00 00:00:00.000000";
  constexpr size_t date_size = 10;
  constexpr size_t whole_seconds_size = 19;
  if (text.size() > pattern.size() ||
      (text.size() != date_size && text.size() < whole_seconds_size))
    return std::nullopt;
  std::array<int64_t, pattern.size()> digits{};
  for (size_t i = 0; i < text.size(); ++i) {
    const bool fits = pattern[i] == '0'
                          ? is_digit(text[i])
                          : text[i] == pattern[i] || (i == date_size && text[i] == 'T');
    if (!fits) return std::nullopt;
    digits[i] = text[i] - '0';
  }
  const auto two_digits = [&](size_t first) { return (10 * digits[first]) + digits[first + 1]; };
  return timestamp_of(
      {.year = (100 * two_digits(0)) + two_digits(2),
       .month = two_digits(5),
       .day = two_digits(8),
       .hour = two_digits(11),
       .minute = two_digits(14),
       .second = two_digits(17),
       .micros = (10'000 * two_digits(20)) + (100 * two_digits(22)) + two_digits(24)});
}

std::optional<Timestamp> parse_time(std::string_view text, bool day_first) {
  if (text.size() > max_time_bytes) return std::nullopt;
  return TimeScanner(text, day_first).scan();
}

// Reads a number of the form YYYYMMDD or YYYYMMDDhhmmss, for the years 1900 to 2099.
std::optional<Timestamp> time_from_yyyymmdd(double number) {
  const bool has_clock = number >= 1900e10 && number < 2100e10;
  const bool is_in_range = has_clock || (number >= 1900e4 && number < 2100e4);
  if (number != std::trunc(number) || !is_in_range) return std::nullopt;
  auto digits = static_cast<int64_t>(has_clock ? number : number * 1e6);
  CivilFields civil;
  for (int64_t* field : {&civil.second, &civil.minute, &civil.hour, &civil.day, &civil.month}) {
    *field = digits % 100;
    digits /= 100;
  }
  civil.year = digits;
  return timestamp_of(civil);
}

// Guesses from its size whether a number is YYYYMMDD, a year, a spreadsheet's day or a Unix time.
std::optional<Timestamp> time_of_number(double number) {
  if (const std::optional<Timestamp> compact = time_from_yyyymmdd(number)) return compact;
  if (number >= 1000 && number < 3000 && number == std::trunc(number)) {
    return timestamp_of({.year = static_cast<int64_t>(number)});
  }
  if (number >= 3000 && number < 100'000) {
    constexpr double spreadsheet_day_of_1970 = 25'569;
    return Timestamp{.seconds = std::round((number - spreadsheet_day_of_1970) * 86'400)};
  }
  if (std::abs(number) < 100'000) return std::nullopt;
  // The number is a Unix time. Use the coarsest unit, from seconds to nanoseconds, that puts it
  // before the year 2286 (1e10 seconds).
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    if (std::abs(number) >= 1e10 * per_second) continue;
    return Timestamp{.seconds =
                         std::round(number * (micros_per_second / per_second)) / micros_per_second};
  }
  return std::nullopt;
}

std::optional<Timestamp> parse_time_as(const std::string& format, std::string_view text) {
  // Abseil's `%Y` takes any number of digits, and its `%S` no fraction.
  const std::string pattern = absl::StrReplaceAll(format, {{"%Y", "%E4Y"}, {"%S.%f", "%E*S"}});
  absl::Time time;
  std::string error;
  if (!absl::ParseTime(pattern, std::string(text), &time, &error) ||
      absl::AbsDuration(time - absl::UnixEpoch()) > absl::Hours(24 * 366 * 10'000)) {
    return std::nullopt;
  }
  return timestamp_at(time);
}

}  // namespace edl
