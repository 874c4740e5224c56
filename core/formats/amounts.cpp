// Parses numbers as people and spreadsheets write them, such as `$1,200.50`, `($3.00)` or `12%`.
#include "core/formats/amounts.h"

#include <algorithm>
#include <array>
#include <string>

#include <utf8proc.h>

namespace edl {
namespace {

constexpr size_t max_amount_bytes = 48;
constexpr std::array<std::string_view, 6> thousands_gaps = {" ",      "\u00A0", "\u202F",
                                                            "\u2009", "'",      "\u2019"};

/// The signs and units (currency symbols or `%`) before and after the digits of an amount.
struct AmountMarks {
  int units = 0;
  int signs = 0;
  bool negative = false;
  bool currency = false;

  /// False when `text` has anything but signs, units and spaces.
  bool read(std::string_view text) {
    while (!text.empty()) {
      utf8proc_int32_t code_point = 0;
      const utf8proc_ssize_t size = utf8proc_iterate(
          reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
      if (size < 0) return false;
      text.remove_prefix(size);
      const utf8proc_category_t category = utf8proc_category(code_point);
      if (category == UTF8PROC_CATEGORY_SC || code_point == '%') {
        ++units;
        currency = code_point != '%';
      } else if (code_point == '-' || code_point == U'\u2212' || code_point == '+') {
        ++signs;
        negative = code_point != '+';
      } else if (category != UTF8PROC_CATEGORY_ZS) {
        return false;
      }
    }
    return true;
  }
};

/// The number in `digits`. Its thousands may be separated by any of `thousands_gaps`, or by
/// whichever of `.` and `,` is not `decimal`.
std::optional<double> parse_grouped(std::string digits, char decimal) {
  for (const std::string_view gap : thousands_gaps) {
    for (size_t at = digits.find(gap); at != std::string::npos; at = digits.find(gap)) {
      digits.replace(at, gap.size(), 1, decimal == '.' ? ',' : '.');
    }
  }
  return parse_double(digits, {.decimal = decimal, .allows_thousands_marks = true});
}

/// Takes the `K`, `M` or `B` off the end of `$5.6M`, and returns its factor.
double take_magnitude(std::string_view& suffix) {
  constexpr std::array<std::pair<std::string_view, double>, 4> magnitudes = {
      {{"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"B", 1e9}}};
  for (const auto& [letter, factor] : magnitudes) {
    if (suffix != letter) continue;
    suffix = {};
    return factor;
  }
  return 1;
}

}  // namespace

std::optional<Amount> parse_amount(std::string_view text, NumberStyle style) {
  if (text.size() > max_amount_bytes) return std::nullopt;
  // Accountants write a negative amount in parentheses.
  const bool in_parentheses = text.starts_with('(') && text.ends_with(')');
  if (in_parentheses) text = text.substr(1, text.size() - 2);
  const size_t first = text.find_first_of("0123456789.");
  const size_t end = text.find_last_of("0123456789") + 1;
  if (first >= end) return std::nullopt;

  AmountMarks marks{.signs = in_parentheses ? 1 : 0, .negative = in_parentheses};
  if (!marks.read(text.substr(0, first))) return std::nullopt;
  const int leading_units = marks.units;
  const int leading_signs = marks.signs;
  std::string_view suffix = text.substr(end);
  const double factor = marks.currency ? take_magnitude(suffix) : 1;
  if (!marks.read(suffix) || marks.units > 1 || marks.signs > std::min(1, leading_signs)) {
    return std::nullopt;
  }

  // A currency sign after the number suggests a decimal comma. A `style` that allows thousands
  // marks overrides this, since its decimal mark was stated by the job or detected in the data.
  const bool suggests_comma = marks.currency && leading_units == 0 && !style.allows_thousands_marks;
  const char decimal = suggests_comma ? ',' : style.decimal;
  const std::string digits(text.substr(first, end - first));
  std::optional<double> value = parse_grouped(digits, decimal);
  if (!value && marks.units > 0) value = parse_grouped(digits, decimal == '.' ? ',' : '.');
  if (!value) return std::nullopt;
  return Amount{.number = marks.negative ? 0 - (*value * factor) : *value * factor,
                .has_unit = marks.units > 0};
}

}  // namespace edl
