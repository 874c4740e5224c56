// Reads a UTF-8 text file in chunks of whole records. A `Cut` is a function that is given whole
// lines, and returns how many of their bytes are whole records. Without one, each line is a record.
#include "core/formats/lines.h"

#include <fmt/core.h>

#include "core/formats/encoding.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr size_t initial_head_bytes = 64 << 10;
constexpr int64_t wanted_head_lines = 20;
/// The longest line allowed, and its CRLF.
constexpr auto max_peeked_text_bytes = static_cast<size_t>(max_line_bytes) + 2;

/// Cuts `text` after its last line break. A final CR does not count: it may be half of a CRLF.
std::string_view whole_lines(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text.substr(0, text.find_last_of("\r\n") + 1);
}

}  // namespace

int64_t count_lines(std::string_view text) {
  LineCursor lines(text, 0);
  while (!lines.done()) lines.next();
  return lines.line();
}

TextInput::TextInput(Input& input, const ReaderOptions& options)
    : input_(input), chunk_bytes_(options.chunk_bytes) {
  const int64_t first_line = 1 + std::min(options.text.skip_rows.value_or(0), INT64_MAX - 1);
  while (line_ < first_line) {
    LineCursor lines(peek_records(chunk_bytes_, nullptr), line_);
    if (lines.done()) break;
    while (!lines.done() && lines.line() < first_line) lines.next();
    skip(lines.position());
  }
}

// Peeks at the first lines, from which a reader detects how the file is written.
std::string_view TextInput::head() {
  for (size_t bytes = initial_head_bytes;; bytes *= 4) {
    const std::string_view text = peek_records(bytes, nullptr);
    if (count_lines(text) >= wanted_head_lines || bytes >= max_line_bytes) return text;
    if (input_.peek(bytes).size() < bytes) return peek_records(bytes, nullptr);
  }
}

void TextInput::skip(size_t bytes) {
  line_ += count_lines(input_.peek(bytes));
  input_.skip(bytes);
}

bool TextInput::next(Chunk& chunk, const Cut& cut) {
  chunk.bytes = peek_records(chunk_bytes_, cut);
  chunk.start = {.line = line_};
  skip(chunk.bytes.size());
  return !chunk.bytes.empty();
}

std::string_view TextInput::peek_records(size_t bytes, const Cut& cut) {
  for (;; bytes = std::min(2 * bytes, max_peeked_text_bytes)) {
    const std::string_view text = input_.peek(bytes);
    if (text.size() < bytes) return checked(text);
    const std::string_view lines = whole_lines(text);
    const size_t size = cut ? cut(lines) : lines.size();
    if (size > 0) return checked(text.substr(0, size));
    if (bytes < max_peeked_text_bytes) continue;
    refuse_file(
        place(),
        fmt::format("the record here is longer than the limit of {} MiB", max_line_bytes >> 20),
        lines.empty() ? "each record needs a line of its own"
                      : "look for a quote that is never closed");
  }
}

// Returns `text`, or throws unless it is UTF-8.
std::string_view TextInput::checked(std::string_view text) const {
  const size_t valid_bytes = valid_utf8_length(text);
  if (valid_bytes == text.size()) return text;
  LineCursor lines(text, line_);
  RecordLocation location;
  while (lines.position() <= valid_bytes) location = lines.next();
  refuse_encoding(input_, location.line, location.line_text);
}

}  // namespace edl
