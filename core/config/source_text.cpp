// Decodes and checks the text of a TOML file, and supplies its source lines for diagnostics.
#include "core/config/source_text.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/config/node.h"

namespace edl::config {
namespace {

constexpr int max_toml_nesting = 32;
// Every parsed TOML value keeps a copy of its source line for diagnostics, so long lines are cut.
constexpr size_t max_kept_line_bytes = 256;
// Finding a column takes a scan of its line, so the source text of a value that starts beyond this
// column is not looked up.
constexpr int64_t max_scanned_column = 4096;

/// The size in bytes of the first `count` UTF-8 characters.
size_t bytes_of_characters(std::string_view text, int64_t count) {
  size_t end = 0;
  for (; count > 0 && end < text.size(); --count) {
    ++end;
    while (end < text.size() && (text[end] & 0xC0) == 0x80) ++end;
  }
  return end;
}

}  // namespace

SourceText::SourceText(std::string_view bytes, std::string file) : file_(std::move(file)) {
  if (std::ssize(bytes) > max_toml_bytes) {
    throw UserError({.code = "invalid_job",
                     .message = fmt::format("{} is too large for a TOML file: the limit is {}",
                                            backticked(file_), byte_size(max_toml_bytes)),
                     .hint = "name data inside a job file, as in `train = \"data.csv\"`"});
  }
  const std::string encoding = take_byte_order_mark(bytes);
  const bool is_fully_decoded = TextDecoder(encoding).decode(bytes, text_) == bytes.size();
  if (text_.find('\n') == std::string::npos) std::ranges::replace(text_, '\r', '\n');
  line_starts_.push_back(0);
  for (size_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n') line_starts_.push_back(at + 1);
  }
  if (!is_fully_decoded) {
    throw UserError({.code = "invalid_job",
                     .message = fmt::format("this line is not {} text", encoding),
                     .hint = "save the file as UTF-8",
                     .place = place(std::ssize(line_starts_), /*column=*/0, /*length=*/0)});
  }
  check_nesting();
}

Place SourceText::place(int64_t line, int64_t column, int64_t length) const {
  return {.file = file_,
          .line = line,
          .column = column,
          .length = length,
          .source = std::string(line_text(line).substr(0, max_kept_line_bytes))};
}

std::string_view SourceText::spelling(int64_t line, int64_t column, int64_t length) const {
  if (column > max_scanned_column) return {};
  std::string_view text = line_text(line);
  text.remove_prefix(bytes_of_characters(text, column - 1));
  return text.substr(0, bytes_of_characters(text, length));
}

std::string_view SourceText::line_text(int64_t line) const {
  if (line < 1 || line > std::ssize(line_starts_)) return {};
  const size_t start = line_starts_[line - 1];
  const size_t end = line < std::ssize(line_starts_) ? line_starts_[line] - 1 : text_.size();
  std::string_view text = std::string_view(text_).substr(start, end - start);
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

// Guards against a stack overflow: the TOML parser recurses once for each bracket and each dot of a
// dotted key, and sets no limit on the dots.
void SourceText::check_nesting() const {
  int brackets = 0;
  int dots = 0;
  size_t at = 0;
  while (at < text_.size() && std::max(brackets, dots) <= max_toml_nesting) {
    const char letter = text_[at];
    if (letter == '"' || letter == '\'') {
      at = end_of_string(text_, at);
      continue;
    }
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') --brackets;
    if (letter == '.') ++dots;
    if (letter == '\n' || letter == ',' || letter == '=') dots = 0;
    at = letter == '#' ? text_.find('\n', at) : at + 1;
  }
  if (std::max(brackets, dots) <= max_toml_nesting) return;
  const int64_t line = std::ranges::upper_bound(line_starts_, at - 1) - line_starts_.begin();
  throw UserError({.code = "invalid_job",
                   .message = fmt::format("keys and lists nest at most {} deep", max_toml_nesting),
                   .place = place(line, /*column=*/0, /*length=*/0)});
}

// The position just past the quoted TOML string that opens at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const bool multiline = text.substr(start).starts_with(triple);
  const std::string_view closing = std::string_view(triple).substr(0, multiline ? 3 : 1);
  for (size_t at = start + closing.size(); at < text.size(); ++at) {
    if (text.substr(at).starts_with(closing)) {
      return multiline ? std::min(text.find_first_not_of(quote, at), text.size()) : at + 1;
    }
    if (quote == '"' && text[at] == '\\') ++at;
  }
  return text.size();
}

}  // namespace edl::config
