// Parses and normalises the text of data values: numbers, booleans, missing values, categories and
// column names.
#include "core/formats/values.h"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>

#include <absl/strings/charconv.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/formats/encoding.h"

namespace edl {
namespace {

constexpr std::array<std::string_view, 9> default_missing_words = {
    "na", "n/a", "#n/a", "#na", "null", "nan", "?", "\\n", "<na>"};

constexpr std::string_view unicode_minus = "\xE2\x88\x92";
constexpr size_t max_short_digits = 4;
constexpr size_t max_exact_digits = 18;  // This many digits cannot overflow 64 bits.

bool only_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

std::string unicode_mapped(std::string_view text, unsigned options) {
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                   &mapped, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<char*>(mapped), size);
}

/// `12.00` becomes `12`. Other text is unchanged.
std::string_view without_zero_fraction(std::string_view text) {
  const size_t point = text.find_last_not_of('0');
  return point != std::string_view::npos && text[point] == '.' ? text.substr(0, point) : text;
}

/// Reads a number whose decimal mark, if it has one, is a point.
template <typename Number>
std::optional<Number> parse_with_point(std::string_view text) {
  const char* end = text.data() + text.size();
  Number number = 0;
  const auto [stop, error] = std::from_chars(end - text.size(), end, number);
  if (stop != end) return std::nullopt;
  if (error == std::errc::result_out_of_range) {
    double rounded = 0;  // Abseil, unlike std, tells an underflow from an overflow.
    absl::from_chars(end - text.size(), end, rounded);
    return rounded < 1 ? std::optional<Number>(0) : std::nullopt;
  }
  return error == std::errc() && std::isfinite(static_cast<float>(number)) ? std::optional(number)
                                                                           : std::nullopt;
}

/// Reads the forms that `from_chars` does not: a decimal comma, and thousands separators.
template <typename Number>
std::optional<Number> parse_local_number(std::string_view text, NumberStyle style) {
  const char thousands_mark = style.decimal == '.' ? ',' : '.';
  const size_t whole_end = std::min(text.find(style.decimal), text.size());
  if (text.find(thousands_mark) != std::string_view::npos) {
    if (!style.allows_thousands_marks || whole_end % 4 == 0 || text.front() == '0')
      return std::nullopt;
    for (size_t i = 0; i < text.size(); ++i) {
      const bool between_thousands = i < whole_end && (whole_end - i) % 4 == 0;
      if ((text[i] == thousands_mark) != between_thousands) return std::nullopt;
    }
  }
  std::string plain(text);
  std::erase(plain, thousands_mark);
  std::ranges::replace(plain, ',', '.');
  return parse_with_point<Number>(plain);
}

/// Parses up to four digits, with no branch on their count: most numbers in tables are this short,
/// and their lengths cannot be predicted.
[[gnu::always_inline]] inline std::optional<unsigned> parse_short_integer(std::string_view text) {
  const auto digit = [&](size_t i) {
    return (static_cast<uint8_t>(text[std::min(i, text.size() - 1)]) ^ uint32_t{'0'}) << (8 * i);
  };
  uint32_t digits = digit(0) | digit(1) | digit(2) | digit(3);
  // A byte over 9 has its top bit set, or gets it by adding 0x76.
  if (((digits | (digits + 0x76767676U)) & 0x80808080U) != 0) return std::nullopt;
  // Short text was padded with copies of its last digit. The shift swaps them for leading zeros.
  digits <<= 8 * (max_short_digits - text.size());
  const uint32_t pairs = ((digits * 10) + (digits >> 8U)) & 0x00FF00FFU;
  return ((pairs * 100) + (pairs >> 16U)) & 0xFFFFU;
}

template <typename Number>
std::optional<Number> parse_unsigned_number(std::string_view text, NumberStyle style) {
  if (text.empty()) return std::nullopt;
  uint64_t whole = 0;
  size_t digits = 0;
  for (; digits < text.size() && is_digit(text[digits]); ++digits) {
    whole = (whole * 10) + (text[digits] - '0');
  }
  if (digits == text.size()) {
    return digits <= max_exact_digits ? static_cast<Number>(whole) : parse_with_point<Number>(text);
  }
  const char next = text[digits];
  if (next != '.' && next != ',' && (digits == 0 || (next != 'e' && next != 'E'))) {
    return std::nullopt;
  }
  if (style.decimal == '.' && next != ',') return parse_with_point<Number>(text);
  return parse_local_number<Number>(text, style);
}

template <size_t count>
bool is_among(std::string_view text, const std::array<std::string_view, count>& lowercase_words) {
  return std::ranges::find(lowercase_words, lowercase(text)) != lowercase_words.end();
}

/// Removes the digits at the start of `text`, and returns them without their leading zeros.
std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

template <typename Number>
std::optional<Number> parse_signed_number(std::string_view text, NumberStyle style) {
  if (text.empty()) return std::nullopt;
  if (text.size() <= max_short_digits) {
    if (const std::optional<unsigned> whole = parse_short_integer(text))
      return static_cast<Number>(*whole);
  }
  if (is_digit(text.front())) return parse_unsigned_number<Number>(text, style);
  const bool negative = text.front() == '-' || text.starts_with(unicode_minus);
  if (negative || text.front() == '+') {
    text.remove_prefix(text.starts_with(unicode_minus) ? unicode_minus.size() : 1);
  }
  const std::optional<Number> magnitude = parse_unsigned_number<Number>(text, style);
  return magnitude && negative ? 0 - *magnitude : magnitude;
}

template <typename Number>
std::string shortest_text(Number number) {
  std::array<char, 64> text{};
  char* end = text.data() + text.size();
  if (number == std::trunc(number) && number != 0 && std::abs(number) < 0x1p53) {
    return {text.data(), std::to_chars(text.data(), end, static_cast<int64_t>(number)).ptr};
  }
  const bool whole = number == std::trunc(number) && std::isfinite(static_cast<float>(number));
  return {text.data(), whole ? std::to_chars(text.data(), end, number, std::chars_format::fixed).ptr
                             : std::to_chars(text.data(), end, number).ptr};
}

}  // namespace

std::optional<float> parse_number(std::string_view text, NumberStyle style) {
  return parse_signed_number<float>(text, style);
}

std::optional<double> parse_double(std::string_view text, NumberStyle style) {
  return parse_signed_number<double>(text, style);
}

double parse_double_or_nan(std::string_view text, NumberStyle style) {
  if (!text.empty() && text.size() <= max_short_digits) {
    if (const std::optional<unsigned> whole = parse_short_integer(text)) return *whole;
  }
  return parse_double(text, style).value_or(NAN);
}

std::optional<bool> parse_boolean(std::string_view text) {
  if (text.size() > 5) return std::nullopt;
  const std::string word = lowercase(text);
  if (std::ranges::count(true_spellings, word) > 0) return true;
  return std::ranges::count(false_spellings, word) > 0 ? std::optional(false) : std::nullopt;
}

std::optional<uint64_t> parse_index(std::string_view text) {
  text = without_zero_fraction(text);
  const char* end = text.data() + text.size();
  uint64_t index = 0;
  const auto [stop, error] = std::from_chars(end - text.size(), end, index);
  return error == std::errc() && stop == end ? std::optional(index) : std::nullopt;
}

std::string number_text(float number) { return shortest_text(number); }

std::string number_text(double number) { return shortest_text(number); }

// The double that a float's shortest decimal text parses to, so that 0.1F becomes 0.1.
double widened(float number) {
  if (number == std::trunc(number) || !std::isfinite(number)) return number;
  // A double holds the digits and the power of ten exactly, so one division rounds as parsing does.
  static constexpr std::array powers = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                        1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                        1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const auto [digits, exponent] = fmt::detail::dragonbox::to_decimal(std::abs(number));
  if (exponent <= 0 && -exponent < std::ssize(powers)) {
    return std::copysign(digits / powers[-exponent], double{number});
  }
  std::array<char, 32> text{};
  double wide = 0;
  std::from_chars(text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr,
                  wide);
  return wide;
}

// `spellings_` is the user's own list of missing values. If set, it replaces the default words.
bool MissingValues::is_listed(std::string_view text) const {
  if (spellings_) return std::ranges::find(*spellings_, text) != spellings_->end();
  return is_among(text, default_missing_words);
}

std::vector<std::string> MissingValues::spellings() const {
  std::vector<std::string> all = spellings_.value_or(std::vector<std::string>());
  all.emplace_back();
  if (spellings_) return all;
  for (const std::string_view word : default_missing_words) {
    for (unsigned capitals = 0; capitals < 1U << word.size(); ++capitals) {
      std::string& spelling = all.emplace_back(word);
      for (size_t i = 0; i < word.size(); ++i) {
        const bool is_letter = word[i] >= 'a' && word[i] <= 'z';
        if (is_letter && (capitals >> i & 1U) != 0) spelling[i] += 'A' - 'a';
      }
    }
  }
  return all;
}

// Besides the default words for a missing value, a column of numbers accepts the `extra` ones.
// `may_be_default_spelling` is a quick test that rules out most other text.
bool MissingValues::is_missing_in_number_column(std::string_view text) const {
  static constexpr std::array<std::string_view, 6> extra = {"none", "nil", "-", "--", ".", "-nan"};
  return contains(text) || (!spellings_ && may_be_default_spelling(text) && is_among(text, extra));
}

// Gives equal categories one spelling: composes accents, and turns `+12` and `12.0` into `12`.
std::string_view normalized_category(std::string_view text, std::string& scratch) {
  if (is_normalized_word(text)) return text;  // A quick test that nothing would change.
  if (!is_ascii_text(text)) {
    scratch = unicode_mapped(text, UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    return scratch;
  }
  const std::string_view whole = without_zero_fraction(text);

  const bool has_sign = text.front() == '+' || text.front() == '-';
  if (!only_digits(has_sign ? whole.substr(1) : whole)) return text;
  return text.front() == '+' ? whole.substr(1) : whole;
}

uint64_t category_id(std::string_view text) {
  std::string scratch;
  return hash_text(normalized_category(text, scratch));
}

std::string case_folded(std::string_view text) {
  if (is_ascii_text(text)) return lowercase(text);
  return unicode_mapped(text,
                        UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
}

std::string decomposed(std::string_view text) {
  return unicode_mapped(text, UTF8PROC_STABLE | UTF8PROC_DECOMPOSE);
}

std::string normalized_column_name(std::string_view name) {
  constexpr unsigned folding =
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  const std::string folded = is_ascii_text(name) ? lowercase(name) : unicode_mapped(name, folding);
  std::string key;
  for (const char letter : trimmed(folded)) {
    const bool gap = static_cast<unsigned char>(letter) <= ' ' || letter == '_';
    if (!gap || !key.ends_with('_')) key += gap ? '_' : letter;
  }
  return key;
}

std::string positional_name(size_t position) { return "column_" + std::to_string(position); }

bool natural_less(std::string_view a, std::string_view b) {
  const bool tie_break = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a.front()) && is_digit(b.front())) {
      const std::string_view first = take_digits(a);
      const std::string_view second = take_digits(b);
      if (first.size() != second.size()) return first.size() < second.size();
      if (first != second) return first < second;
    } else if (a.front() == b.front()) {
      a.remove_prefix(1);
      b.remove_prefix(1);
    } else {
      return a < b;
    }
  }
  return a.empty() && b.empty() ? tie_break : a.empty();
}

}  // namespace edl
