// Splits CSV text into rows and fields. Quoting follows RFC 4180, except that spaces may surround a
// quoted field, and that a quote inside an unquoted field is plain text.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/lines.h"

namespace edl {

inline constexpr char hive_delimiter = '\x01';

struct CsvSyntax {
  char delimiter = ',';  // A space stands for any run of spaces and tabs.
  std::string comment;   // Lines that start with it are skipped, unless it is empty.
  std::optional<char> quote = '"';
  /// The character that turns a following quote, delimiter, line break or escape into plain text.
  /// Before any other character it is kept, as in MySQL's `\N`.
  std::optional<char> escape;
  bool escapes_only_in_quotes = false;  // Spark writes its files this way.
  /// The number of columns if the file may have been written without quoting, and otherwise 0.
  /// A line's quotes are read as plain text if that gives it this many fields, and honouring them
  /// would give a malformed row or join the line to another such line.
  size_t unquoted_width = 0;
  bool keeps_empty_rows = false;
};

class RowSplitter {
 public:
  /// After a badly closed quote, reading goes on at the next line, so the rows do not depend on
  /// how the file was cut into chunks for reading.
  enum class Status : uint8_t { well_formed, unclosed_quote, text_after_quote, too_many_fields };

  RowSplitter(std::string_view text, CsvSyntax syntax, int64_t first_line = 1);

  /// Moves to the next row that is not a comment, and is not empty unless the syntax keeps those.
  bool next();

  /// The row's fields, trimmed of spaces outside their quotes. Valid until the next row.
  [[nodiscard]] std::span<const std::string_view> fields() const { return fields_; }
  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] bool is_empty() const;
  /// Whether the row may be incomplete: more text could change how it is read.
  [[nodiscard]] bool is_open() const { return is_open_; }
  /// The row's first line.
  [[nodiscard]] const RecordLocation& location() const { return location_; }
  /// The offsets in the text at which the row begins and ends.
  [[nodiscard]] size_t begin() const { return location_.line_text.data() - text_.data(); }
  [[nodiscard]] size_t end() const { return lines_.position(); }

 private:
  void split_unquoted(std::string_view line);
  /// Handles quotes and escapes. It uses `quote` instead of `syntax_.quote`.
  void split_slowly(std::string_view line, std::optional<char> quote);
  /// For a file that may have been written without quoting: see `unquoted_width`.
  void split_with_doubtful_quotes(std::string_view line);
  /// These three take one field from the start of `rest`, the unread part of a line.
  void take_bare_field(std::string_view& rest);
  void take_escaped_field(std::string_view& rest);
  void take_quoted_field(std::string_view& rest);
  [[nodiscard]] std::string_view unescaped(std::string_view field, bool was_quoted);
  [[nodiscard]] bool separates(char letter) const;
  [[nodiscard]] std::string_view without_padding(std::string_view text) const;

  std::string_view text_;
  CsvSyntax syntax_;
  LineCursor lines_;
  ByteFinder quotes_;
  ByteFinder escapes_;

  RecordLocation location_;
  Status status_ = Status::well_formed;
  bool is_open_ = false;
  std::vector<std::string_view> fields_;
  std::vector<uint32_t> field_ends_;   // Scratch space for `split_unquoted`.
  std::deque<std::string> unescaped_;  // Owns the text of the fields that had escapes.
};

/// The length of the start of `lines` that holds only complete rows. More text may follow `lines`.
size_t whole_rows(std::string_view lines, const CsvSyntax& syntax);

}  // namespace edl
