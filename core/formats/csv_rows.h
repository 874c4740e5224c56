// Splits the text of a table into rows and fields. Quotes are as in RFC 4180, except that they may
// be padded, and that one inside an unquoted field is plain text.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/lines.h"

namespace edl {

struct CsvSyntax {
  char delimiter = ',';  // A space stands for any run of spaces and tabs.
  std::string comment;
};

class RowSplitter {
 public:
  /// After a badly closed quote, reading goes on at the next line, so the rows do not depend on
  /// where a chunk ends.
  enum class Status : uint8_t { whole, unclosed_quote, text_after_quote, too_many_fields };

  RowSplitter(std::string_view text, CsvSyntax syntax, int64_t first_line = 1);

  /// Moves to the next row that is no comment and has some field with text in it.
  bool next();

  /// Trimmed outside the quotes. Valid until the next row.
  [[nodiscard]] std::span<const std::string_view> fields() const { return fields_; }
  [[nodiscard]] Status status() const { return status_; }
  /// The row's first line.
  [[nodiscard]] const RecordLocation& location() const { return location_; }
  [[nodiscard]] size_t begin() const { return location_.source.data() - text_.data(); }
  [[nodiscard]] size_t end() const { return lines_.position(); }

 private:
  void split_plain(std::string_view line);
  void split_quoted(std::string_view line);
  /// These two take one field from the start of `rest`, the unread part of a line.
  void take_bare_field(std::string_view& rest);
  void take_quoted_field(std::string_view& rest);
  [[nodiscard]] bool separates(char letter) const;
  [[nodiscard]] std::string_view without_padding(std::string_view text) const;

  std::string_view text_;
  CsvSyntax syntax_;
  LineCursor lines_;
  ByteFinder quotes_;

  RecordLocation location_;
  Status status_ = Status::whole;
  std::vector<std::string_view> fields_;
  std::vector<uint32_t> field_ends_;
  std::deque<std::string> unescaped_;
};

/// The length of the start of `lines` that holds only complete rows. More text may follow `lines`.
size_t whole_rows(std::string_view lines, const CsvSyntax& syntax);

}  // namespace edl
