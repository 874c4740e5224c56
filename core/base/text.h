// Words and numbers for messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace edl {

/// 1234567 becomes "1,234,567".
std::string with_commas(int64_t number);

/// A count with its noun: "1 record", "1,200 records".
std::string counted(int64_t number, std::string_view noun);

/// A size with its unit: "512 B", "1.5 MB".
std::string byte_size(int64_t bytes);

/// Users' text made safe for a terminal: control characters escaped, and cut at `max_bytes`.
std::string printable(std::string_view text, size_t max_bytes = 4096);

/// Users' text in backticks, printable and short.
std::string backticked(std::string_view text);

/// Formats names like "`a`, `b`, `c`", and cuts long lists short.
std::string listed(std::span<const std::string> names);

/// "did you mean `x`?" when a choice is close to `word`, and otherwise the list of choices.
std::string suggestion(std::string_view word, std::span<const std::string> choices);

/// Turns each line into a TOML comment.
std::string as_comment(std::string_view lines);

std::string lowercase(std::string_view text);  // Changes only ASCII letters.

/// Shell-style patterns: `*`, `?` and `[...]`.
bool matches_glob(const std::string& pattern, const std::string& text);

}  // namespace edl
