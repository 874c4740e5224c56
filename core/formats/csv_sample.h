// Detects a table's delimiter, decimal mark and header from its first lines.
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

  /// The number of fields that are not empty.
  [[nodiscard]] size_t filled() const;
};

struct CsvSample {
  std::string file;
  CsvSyntax syntax;
  std::vector<SampleRow> rows;
  size_t width = 0;  // The most usual number of fields.

  [[nodiscard]] Place place_of(const SampleRow& row) const {
    return {.file = file, .line = row.location.line, .source = std::string(row.location.source)};
  }
};

/// Splits `head`, which starts at `place`, by the job's delimiter or else by the one that fits
/// best.
CsvSample sample_table(std::string_view head, const Place& place, const TextOptions& options);

/// The decimal mark of the rows from `first_row` on. Throws when they could be read in two ways.
NumberStyle detect_number_style(const CsvSample& sample, size_t first_row,
                                const TextOptions& options);

/// A number with either decimal mark.
bool looks_like_number(std::string_view field);

struct CsvHeader {
  size_t first_row = 0;             // The index of the first record among the sample's rows.
  size_t title_rows = 0;            // The rows above the table, which are skipped.
  bool present = false;             // Whether the row before the first record names the columns.
  bool has_index = false;           // Whether the first column has no name.
  std::vector<std::string> fields;  // The header row's fields, as written.
  std::vector<std::string> names;
  size_t required_fields = 0;  // The columns past these have no name, and a row may lack them.
};

/// Finds the top of the table and names its columns. If it detects `#` comment lines, it removes
/// them from `sample.rows` and records the `#` in `sample.syntax`.
CsvHeader find_header(CsvSample& sample, const ReaderOptions& options);

}  // namespace edl
