// What the text of a field means: a number, a missing value, a category or a column's name.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace edl {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Padding is spaces, tabs and the NULs that fixed-width exports leave.
constexpr bool is_padding(char letter) { return letter == ' ' || letter == '\t' || letter == '\0'; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

struct NumberStyle {
  char decimal = '.';
  bool allows_thousands_marks = false;  // The mark is `.` or `,`, whichever is not `decimal`.
};

/// Parses a finite number, and rounds it directly to a float. `text` must already be trimmed.
std::optional<float> parse_number(std::string_view text, NumberStyle style = {});

/// Like `parse_number`, but gives a double. The number must still lie within a float's range.
std::optional<double> parse_double(std::string_view text, NumberStyle style = {});

/// Returns NaN for text that is no number. Faster than `parse_double`, whose optional is returned
/// through memory.
double parse_double_or_nan(std::string_view text, NumberStyle style);

inline constexpr std::array<std::string_view, 6> true_spellings = {"true", "yes", "t",
                                                                   "y",    "1",   "1.0"};
inline constexpr std::array<std::string_view, 6> false_spellings = {"false", "no", "f",
                                                                    "n",     "0",  "0.0"};

/// One of the spellings above, in any letter case.
std::optional<bool> parse_boolean(std::string_view text);

/// Digits only, which may be followed by a point and zeros.
std::optional<uint64_t> parse_index(std::string_view text);

/// The shortest text that reads back as `number`.
std::string number_text(float number);
std::string number_text(double number);

/// The double that a float's shortest text reads as, so that 0.1 is the same in every format.
double widened(float number);

class MissingValues {
 public:
  /// Without `spellings`, the defaults (`NA`, `null`, `NaN`, `?` and so on) count as missing, in
  /// any letter case.
  explicit MissingValues(std::optional<std::vector<std::string>> spellings = std::nullopt)
      : spellings_(std::move(spellings)) {}

  [[nodiscard]] bool contains(std::string_view text) const {
    if (text.empty()) return true;
    return (spellings_ || may_be_default_spelling(text)) && is_listed(text);
  }
  /// Like `contains`, for a column of numbers. With the default spellings it also accepts words
  /// such as `None` and `-`, which elsewhere may be real categories.
  [[nodiscard]] bool is_missing_in_number_column(std::string_view text) const;
  /// Every text that `contains` accepts.
  [[nodiscard]] std::vector<std::string> spellings() const;

 private:
  /// The default spellings are short, and none ends with a digit.
  static bool may_be_default_spelling(std::string_view text) {
    return text.size() <= 4 && !is_digit(text.back());
  }
  [[nodiscard]] bool is_listed(std::string_view text) const;

  std::optional<std::vector<std::string>> spellings_;
};

/// A quick test that `normalized_category` would change nothing. True for ASCII letters and digits.
/// False for text with padding, a sign, a point or an accent.
inline bool is_normalized_word(std::string_view text) {
  // Each letter and digit has the bit 0x40 or the bit 0x10. Padding, `+` and `.` have neither.
  constexpr uint64_t low_bits = 0x0101010101010101;
  // Sets the low bit of each byte that is ASCII and has one of those two bits.
  const auto word_bytes = [](uint64_t bytes) {
    return (~bytes >> 7U) & (bytes >> 6U | bytes >> 4U);
  };
  uint64_t passed = low_bits;
  if (text.size() < sizeof passed) {
    for (const char byte : text) passed &= word_bytes(static_cast<unsigned char>(byte) * low_bits);
    return passed == low_bits;
  }
  for (size_t at = 0; at < text.size(); at += sizeof passed) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, text.data() + std::min(at, text.size() - sizeof bytes), sizeof bytes);
    passed &= word_bytes(bytes);
  }
  return passed == low_bits;
}

/// One spelling for each category: `+1` and `1.0` become `1`, and accents are composed. The result
/// lies in `text` or in `scratch`.
std::string_view normalized_category(std::string_view text, std::string& scratch);

/// The id of a category: the hash of `normalized_category` of its text.
uint64_t category_id(std::string_view text);

/// Returns `text` case-folded and in Unicode's normal form NFKC.
std::string case_folded(std::string_view text);

/// Returns `text` with each accent split from its letter, as in Unicode's normal form NFD.
std::string decomposed(std::string_view text);

/// The form in which column names are compared: case-folded, with `_` for each run of spaces and
/// underscores.
std::string normalized_column_name(std::string_view name);

/// The name that an unnamed column gets, such as `column_3`.
std::string positional_name(size_t position);

/// Text order, except that runs of digits go by their value: `c2` comes before `c10`.
bool natural_less(std::string_view a, std::string_view b);

}  // namespace edl
