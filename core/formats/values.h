// What the text of a field means: a number, a missing value, a category or a column's name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace edl {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Spaces, tabs and the NULs that fixed-width exports leave.
constexpr bool is_padding(char letter) { return letter == ' ' || letter == '\t' || letter == '\0'; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

struct NumberStyle {
  char decimal = '.';
  bool grouped = false;  // Whether the other of `.` and `,` may stand between thousands.
};

/// A finite number, rounded once to the precision that models use. `text` is trimmed.
std::optional<float> parse_number(std::string_view text, NumberStyle style = {});

/// Digits only, which may be followed by a point and zeros.
std::optional<uint64_t> parse_index(std::string_view text);

/// The shortest text that reads back as `number`.
std::string number_text(float number);

class MissingValues {
 public:
  /// Without `spellings`, the usual ones in any letter case.
  explicit MissingValues(std::optional<std::vector<std::string>> spellings = std::nullopt)
      : spellings_(std::move(spellings)) {}

  [[nodiscard]] bool contains(std::string_view text) const {
    if (text.empty()) return true;
    return (spellings_ || may_be_usual(text)) && is_listed(text);
  }
  /// Adds words such as `None` and `-`, which may be real categories but are no numbers.
  [[nodiscard]] bool contains_among_numbers(std::string_view text) const;
  /// Every text that `contains` accepts.
  [[nodiscard]] std::vector<std::string> spellings() const;

 private:
  /// The usual spellings are short, and none ends with a digit.
  static bool may_be_usual(std::string_view text) {
    return text.size() <= 4 && !is_digit(text.back());
  }
  [[nodiscard]] bool is_listed(std::string_view text) const;

  std::optional<std::vector<std::string>> spellings_;
};

/// One spelling for each category: `+1` and `1.0` become `1`, and accents are composed. The result
/// lies in `text` or in `scratch`.
std::string_view plain_category(std::string_view text, std::string& scratch);

/// The id of a category: the hash of its plain spelling.
uint64_t category_id(std::string_view text);

/// What columns are matched by: no letter case, and `_` for each run of spaces and underscores.
std::string column_key(std::string_view name);

/// The name of a column that has none.
std::string positional_name(size_t position);

/// Text order, except that runs of digits go by their value: `c2` comes before `c10`.
bool natural_less(std::string_view a, std::string_view b);

}  // namespace edl
