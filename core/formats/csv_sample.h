// Detects a CSV file's delimiter, decimal mark and header from its first lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/formats/csv_rows.h"
#include "core/formats/reader.h"

namespace edl {

struct SampleRow {
  std::vector<std::string> fields;  // Empty when the row's quotes are broken.
  RecordLocation location;
  size_t begin = 0;  // The row's offsets in the sampled text.
  size_t end = 0;

  [[nodiscard]] size_t non_empty_fields() const;
};

struct CsvSample {
  std::string file;
  CsvSyntax syntax;
  std::vector<SampleRow> rows;
  size_t width = 0;  // The most common number of fields.

  /// The row's position, for error messages.
  [[nodiscard]] Place place_of(const SampleRow& row) const {
    return {.file = file, .line = row.location.line, .source = std::string(row.location.line_text)};
  }
};

/// Splits `head`, a file's first lines, into rows and fields. Uses the delimiter in `options`, or
/// else the one that fits best. `place` is the file and line at which `head` starts.
CsvSample sample_table(std::string_view head, const Place& place, const TextOptions& options);

/// The decimal mark of the rows from `first_row` on. Throws when the mark is ambiguous.
NumberStyle detect_number_style(const CsvSample& sample, size_t first_row,
                                const TextOptions& options);

/// Whether `field` is a number, with `.` or `,` as its decimal mark.
bool looks_like_number(std::string_view field);

struct CsvHeader {
  size_t first_row = 0;   // The index of the first record among the sample's rows.
  size_t title_rows = 0;  // The rows above the table, which are skipped.
  bool present = false;   // Whether the row before the first record names the columns.
  bool has_unnamed_first_column = false;
  std::vector<std::string> fields;  // The header row's fields, as written.
  std::vector<std::string> names;   // The columns' names, also for a file with no header.
  size_t required_fields = 0;  // Columns past this count have no name, and a row may lack them.
};

/// Finds the top of the table and names its columns. If it detects `#` comment lines, it removes
/// them from `sample.rows` and records the `#` in `sample.syntax`.
CsvHeader find_header(CsvSample& sample, const ReaderOptions& options);

}  // namespace edl
