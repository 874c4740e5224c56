// The interface of every data format's reader: cut a file into chunks of whole records, and parse a
// chunk into cells (one value per record and column). Cutting is serial and cheap. Parsing is the
// slow part, and runs on any thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/shape.h"
#include "core/formats/text_options.h"
#include "core/formats/values.h"

namespace edl {

class ColumnarSlice;
struct ColumnValues;

struct ImageSize {
  int32_t height = 0;
  int32_t width = 0;
  int32_t channels = 0;

  [[nodiscard]] int64_t value_count() const { return int64_t{height} * width * channels; }
  bool operator==(const ImageSize&) const = default;
};

/// `shape` is [height, width, channels].
inline ImageSize image_size_of(const Shape& shape) {
  return {.height = static_cast<int32_t>(shape[0]),
          .width = static_cast<int32_t>(shape[1]),
          .channels = static_cast<int32_t>(shape[2])};
}

/// One value of one record. It views memory that the reader keeps until the record is accepted.
struct Cell {
  enum class Kind : uint8_t {
    missing,
    text,          // A string, which may spell a number or hold a JPEG or PNG file.
    texts,         // A list.
    numbers,       // One float or a list.
    doubles,       // One double or a list.
    pairs,         // A sparse vector: `indices`, and as many `numbers`.
    pixels,        // Bytes in `text`, as [height, width, channels].
    float_pixels,  // Floats in `numbers`, as [height, width, channels].
  };

  Kind kind = Kind::missing;
  bool texts_are_json_numbers = false;  // If so, their decimal mark is always a point.
  std::string_view text;
  std::span<const std::string_view> texts;
  std::span<const float> numbers;
  std::span<const double> doubles;
  std::span<const uint64_t> indices;
  ImageSize size;

  void set_text(std::string_view value) {
    kind = Kind::text;
    text = value;
  }
  void set_texts(std::span<const std::string_view> values) {
    kind = Kind::texts;
    texts = values;
  }
  void set_numbers(std::span<const float> values) {
    kind = Kind::numbers;
    numbers = values;
  }
  void set_doubles(std::span<const double> values) {
    kind = Kind::doubles;
    doubles = values;
  }
};

/// Where a record is in its file: on a line, or else at an offset. `line` and `record` count from
/// 1, and are 0 if unknown.
struct RecordLocation {
  int64_t line = 0;
  std::string_view line_text;
  int64_t record = 0;  // The record's number in the file.
  int64_t offset = 0;  // In bytes, after decompression. Negative for Parquet and Arrow.
};

/// Why a record cannot be used, and what to do about it.
struct RecordError {
  std::string cause;
  std::string hint;
  bool is_about_label = false;
};

/// Receives the records that a reader parses.
class RecordSink {
 public:
  virtual ~RecordSink() = default;

  /// The cell that receives a column's value in each record. It is valid for as long as the sink
  /// lives. At the start of each record, every cell is `missing`.
  virtual Cell& cell(std::string_view column) = 0;
  /// Offers a column's values for all the records of a chunk, before its first record. If the sink
  /// takes them, the reader leaves the column's cell alone.
  virtual bool take_column(std::string_view /*column*/, const ColumnValues& /*values*/) {
    return false;
  }
  /// Follows a chunk's last `take_column`. True if the sink needs no cells, and has accepted all
  /// the chunk's records at once. Otherwise the reader goes on record by record.
  virtual bool accept_taken_columns() { return false; }
  /// Each record ends with `accept` or `reject`.
  virtual void accept(const RecordLocation& location) = 0;
  virtual void reject(const RecordLocation& location, RecordError record_error) = 0;
};

struct Chunk {
  std::string bytes;
  std::string labels;                    // For formats that keep labels in another file.
  std::shared_ptr<ColumnarSlice> slice;  // In place of `bytes`, for Parquet and Arrow.
  RecordLocation start;
};

/// What a file says about itself.
struct FileInfo {
  std::vector<std::string> columns;  // In file order. Empty if each record names its columns.
  std::vector<std::string> unused_by_default;  // Columns that are features only if the job says so.
  std::string label_hint;                      // Advice for the user when the label is missing.
  NumberStyle number_style;                    // The file's decimal mark and thousands separator.
  std::vector<std::string> notes;              // What was detected, for the user to see.
  int64_t totals_rows = 0;  // Spreadsheet rows of totals that were skipped. Set at end of file.
};

class Reader {
 public:
  virtual ~Reader() = default;

  /// False at the end of the file. Throws a UserError when the rest cannot be read.
  virtual bool next(Chunk& chunk) = 0;
  /// Gives the chunk's records to `sink`. May change the chunk.
  virtual void parse(Chunk& chunk, RecordSink& sink) const = 0;

  [[nodiscard]] const FileInfo& info() const { return info_; }

 protected:
  // NOLINTNEXTLINE(readability-identifier-naming): private to the subclasses, and named so.
  FileInfo info_;
};

struct ReaderOptions {
  std::string format;
  TextOptions text;
  std::vector<std::string> columns;  // Column names from the job, which replace the header's.
  std::string label;                 // The label column's normalised name, or empty.
  /// The first training file's columns. A file without column names is assumed to have these
  /// columns, with or without the label.
  std::vector<std::string> training_header;
  /// If true, a row of only missing values is a record, and the label may be absent.
  bool for_prediction = false;
  /// Whether to load the files that a column of image paths names, as a column called `image`.
  bool reads_image_paths = false;
  std::string image_column;  // The column of image paths, if the job names it.
  /// In a multi-task job, the normalised names of the label columns of all tasks but the first.
  std::vector<std::string> task_labels;
  /// Names and globs of the columns whose use the job states (label, numeric, ignored...). Such a
  /// column is never guessed to hold image paths.
  std::vector<std::string> columns_with_stated_role;
  /// Whether a Parquet or Arrow file decodes the column with this normalised name. If the
  /// function is unset, only the columns of strings are decoded.
  std::function<bool(const std::string& name)> reads_column;
  size_t chunk_bytes = 1 << 20;
};

}  // namespace edl
