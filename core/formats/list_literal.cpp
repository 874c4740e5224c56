// Parses a list that fills one field of a data file, such as `['a', 'b']` or `[1 2 3]`, as Python,
// NumPy, JSON and PostgreSQL print it.
#include "core/formats/list_literal.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <utf8proc.h>

#include "core/formats/values.h"

namespace edl {
namespace {

/// Reads the escape that follows a backslash. `\xe9`, `\u00e9` and `\U000000e9` are code points.
void take_list_escape(std::string_view& text, std::string& item) {
  const char letter = text.front();
  text.remove_prefix(1);
  const size_t form = std::string_view("xuU").find(letter);
  if (form == std::string_view::npos) {
    const size_t control = std::string_view("nrt").find(letter);
    item += control == std::string_view::npos ? letter : "\n\r\t"[control];
    return;
  }
  const auto take_code_point = [&] {
    const std::string_view digits = text.substr(0, size_t{2} << form);
    uint32_t point = 0;
    text.remove_prefix(std::from_chars(digits.begin(), digits.end(), point, 16).ptr -
                       digits.begin());
    return point;
  };
  uint32_t point = take_code_point();
  if (point >> 10U == 0xD800U >> 10U && text.starts_with("\\u")) {  // JSON's surrogate pair.
    text.remove_prefix(2);
    point = 0x10000 + ((point % 0x400) << 10U) + (take_code_point() % 0x400);
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  const bool is_valid = utf8proc_codepoint_valid(static_cast<int32_t>(point));
  item.append(bytes.begin(),
              bytes.begin() + utf8proc_encode_char(is_valid ? static_cast<int32_t>(point) : 0xFFFD,
                                                   bytes.data()));
}

bool take_quoted_item(std::string_view& text, std::string& item) {
  const char quote = text.front();
  for (text.remove_prefix(1); !text.empty();) {
    const char letter = text.front();
    text.remove_prefix(1);
    if (letter == quote) return true;
    if (letter == '\\' && !text.empty()) {
      take_list_escape(text, item);
    } else {
      item += letter;
    }
  }
  return false;
}

bool take_bare_item(std::string_view& text, std::string& item) {
  constexpr std::array<std::string_view, 6> missing = {"None", "null", "NULL",
                                                       "nan",  "NaN",  "<NA>"};
  std::string_view word = text.substr(0, text.find_first_of(", \r\n[]"));
  text.remove_prefix(word.size());
  if (word.starts_with("np.") && word.ends_with(')')) {  // NumPy 2 prints `np.int64(7)`.
    word.remove_suffix(1);
    word = word.substr(word.find('(') + 1);
  }
  if (std::ranges::count(missing, word) > 0) return true;
  item = word;
  // Of the spellings of booleans, only `true` and `false` count here, and not `yes` or `t`.
  return parse_double(word) || (word.size() > 3 && parse_boolean(word));
}

}  // namespace

bool parse_list_literal(std::string_view text, std::vector<std::string>& items) {
  items.clear();
  // `(1,200)` is a negative amount in accounting notation, not a tuple.
  const bool is_tuple =
      text.starts_with('(') && text.ends_with(')') &&
      (text.find(", ") != std::string_view::npos || text.ends_with(",)") || text == "()");
  if (!is_tuple && !(text.starts_with('[') && text.ends_with(']')) &&
      !(text.starts_with('{') && text.ends_with('}'))) {
    return false;
  }
  text = text.substr(1, text.size() - 2);
  while (true) {
    // Inner brackets are skipped, so nested lists are flattened, as they are in JSON data files.
    text.remove_prefix(std::min(text.find_first_not_of(", \r\n[]"), text.size()));
    if (text.empty()) return true;
    if (text.starts_with("u'") || text.starts_with("u\"")) text.remove_prefix(1);
    const bool is_numpy_text = text.starts_with("np.str_('") || text.starts_with("np.str_(\"");
    if (is_numpy_text) text.remove_prefix(text.find('(') + 1);
    const bool is_quoted = text.front() == '\'' || text.front() == '"';
    std::string& item = items.emplace_back();
    if (!(is_quoted ? take_quoted_item(text, item) : take_bare_item(text, item))) return false;
    if (is_numpy_text && text.starts_with(')')) text.remove_prefix(1);
  }
}

}  // namespace edl
