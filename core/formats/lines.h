// Lines of text, which end with LF, CRLF or CR.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>

#include "core/formats/input.h"
#include "core/formats/reader.h"

namespace edl {

/// Finds the successive positions of one byte in a text, and searches no stretch twice.
class ByteFinder {
 public:
  ByteFinder(std::string_view text, char byte) : text_(text), byte_(byte), found_(search(0)) {}

  /// The first position from `start` on, or the text's size. `start` must never decrease.
  size_t find_from(size_t start) {
    if (found_ < start) found_ = search(start);
    return found_;
  }

 private:
  [[nodiscard]] size_t search(size_t start) const {
    return std::min(text_.find(byte_, start), text_.size());
  }

  std::string_view text_;
  char byte_;
  size_t found_;
};

class LineCursor {
 public:
  explicit LineCursor(std::string_view text, int64_t first_line = 1)
      : text_(text), line_feeds_(text, '\n'), carriage_returns_(text, '\r'), line_(first_line) {}

  [[nodiscard]] bool done() const { return position_ == text_.size(); }
  /// Where the next line starts, and its number.
  [[nodiscard]] size_t position() const { return position_; }
  [[nodiscard]] int64_t line() const { return line_; }

  RecordLocation next() {
    const size_t end =
        std::min(line_feeds_.find_from(position_), carriage_returns_.find_from(position_));
    RecordLocation location{.line = line_++, .line_text = text_.substr(position_, end - position_)};
    position_ = std::min(text_.size(), end + (text_.substr(end, 2) == "\r\n" ? 2 : 1));
    // Files that were joined with `cat` may each start with a byte order mark.
    if (location.line_text.starts_with("\xEF\xBB\xBF")) location.line_text.remove_prefix(3);
    return location;
  }

 private:
  std::string_view text_;
  ByteFinder line_feeds_;
  ByteFinder carriage_returns_;
  size_t position_ = 0;
  int64_t line_;
};

int64_t count_lines(std::string_view text);

/// Reads a text file in chunks of whole records.
class TextInput {
 public:
  /// Given whole lines, returns how many of their leading bytes make up whole records.
  using Cut = std::function<size_t(std::string_view)>;

  /// `input` must outlive this object. A line that is not UTF-8 is refused before it is parsed.
  TextInput(Input& input, const ReaderOptions& options);

  /// Peeks at the first lines, enough of them to detect the file's format.
  std::string_view head();
  /// Consumes the first `bytes` of `head()`, which must be whole lines.
  void skip(size_t bytes);
  /// Reads the next chunk, or returns false at the end. Without a `cut`, each line is a record.
  bool next(Chunk& chunk, const Cut& cut = nullptr);

  /// The file name and number of the next line.
  [[nodiscard]] Place place() const { return {.file = input_.path(), .line = line_}; }

 private:
  /// The next whole records: about `bytes` of them, and at least one unless the file has ended.
  std::string_view peek_records(size_t bytes, const Cut& cut);
  /// Returns `text`, which starts at the next line. Throws unless it is UTF-8.
  [[nodiscard]] std::string_view checked(std::string_view text) const;

  Input& input_;
  size_t chunk_bytes_;
  int64_t line_ = 1;
};

}  // namespace edl
