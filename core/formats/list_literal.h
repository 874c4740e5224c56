// Parses a list written in one text field, as Python, NumPy, JSON and PostgreSQL print it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace edl {

constexpr bool opens_list(char letter) { return letter == '[' || letter == '{' || letter == '('; }

/// Reads `['a', 'b']`, `[0.1, 2]`, `[1 2 3]`, `{"a","b"}` or `(1, 2)`. Each item is quoted text, a
/// number, a boolean, or a missing value, which gives "". Returns false for other text, such as
/// `[deleted]`.
bool parse_list_literal(std::string_view text, std::vector<std::string>& items);

}  // namespace edl
