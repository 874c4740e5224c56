// The decoded and checked text of a TOML file, which also supplies source lines for diagnostics.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace edl::config {

class SourceText {
 public:
  /// Decodes `bytes` as UTF-8, unless a byte order mark names another encoding. Throws a UserError
  /// for bytes that do not decode, and for text that is too long or nested too deeply.
  SourceText(std::string_view bytes, std::string file);

  /// The text as UTF-8, with no byte order mark.
  [[nodiscard]] const std::string& text() const { return text_; }

  /// A location for a diagnostic, with its source line. `column` and `length` count characters.
  [[nodiscard]] Place place(int64_t line, int64_t column, int64_t length) const;
  /// The source characters at a position. Empty for a very large `column`, since finding it takes a
  /// scan from the start of the line.
  [[nodiscard]] std::string_view spelling(int64_t line, int64_t column, int64_t length) const;

 private:
  [[nodiscard]] std::string_view line_text(int64_t line) const;
  void check_nesting() const;

  std::string file_;
  std::string text_;
  std::vector<size_t> line_starts_;
};

/// The offset just past the TOML string that opens at `start`, or the end of `text`.
size_t end_of_string(std::string_view text, size_t start);

}  // namespace edl::config
