#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace edl {

/// Overrides for text files. What is unset is detected.
struct TextOptions {
  std::string delimiter;
  std::optional<std::string> quote;  // Empty for none.
  std::optional<std::string> escape;
  std::string decimal;
  std::optional<bool> header;
  std::optional<int64_t> skip_rows;
  std::optional<std::string> comment;
  std::string encoding;
};

}  // namespace edl
