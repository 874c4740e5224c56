#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace edl {

/// How to parse text data files, such as CSV. An option that is unset is detected from the file,
/// except that the encoding defaults to UTF-8. A string that is not optional is unset when empty.
struct TextOptions {
  std::string delimiter;
  std::optional<std::string> quote;  // An empty string turns quoting off.
  std::optional<std::string> escape;
  std::string decimal;         // The decimal mark.
  std::optional<bool> header;  // Whether a row names the columns.
  std::optional<int64_t> skip_rows;
  std::optional<std::string> comment;  // What a comment line starts with.
  std::string encoding;
};

}  // namespace edl
