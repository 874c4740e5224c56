// Parquet and Arrow files, as columns of numbers or text. A struct's fields are columns of their
// own, such as `user.age`, and nested lists are flattened. Every failure throws a std::exception.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"

namespace edl {

struct ColumnDescription {
  std::string name;
  std::string type;  // As Arrow spells it.
  bool is_readable = true;
  bool holds_strings = false;  // Whether each record has one string, and not a list.
};

/// The hash of each string in a column's dictionary, which is its id in an embedding lookup. The
/// first thread that needs the ids computes them, and all threads share them.
struct DictionaryIds {
  std::once_flag is_made;
  std::vector<uint64_t> ids;
};

struct TextValues {
  std::vector<std::string_view> views;
  std::shared_ptr<const void> bytes;  // Owns the memory that `views` point into.
  std::unique_ptr<DictionaryIds> as_ids = std::make_unique<DictionaryIds>();
};

/// One column of some records, in one of `doubles`, `floats` and `texts`. A null is NaN or empty.
/// What a double cannot hold is text, spelt as in CSV: a time, a decimal or a 64-bit id.
struct ColumnValues {
  std::vector<double> doubles;
  std::vector<float> floats;
  std::shared_ptr<const TextValues> texts;
  /// If not empty, `texts` is a dictionary that several ColumnValues may share, and `codes` holds
  /// each record's index into it.
  std::vector<int32_t> codes;
  /// If not empty, each record is a list, and `list_ends` holds the position among the values at
  /// which each list ends. Lists have no `codes`.
  std::vector<int64_t> list_ends;

  /// True for a column that was not decoded.
  [[nodiscard]] bool is_empty() const {
    return doubles.empty() && floats.empty() && !texts && list_ends.empty();
  }
};

/// A range of consecutive records. Threads may read different slices of a file at once.
class ColumnarSlice {
 public:
  virtual ~ColumnarSlice() = default;

  /// Decodes one of the selected columns, by its position in the file. Each may be read once.
  virtual ColumnValues read(size_t column) = 0;

  int64_t records = 0;
  int64_t bytes = 0;          // Roughly the memory that the decoded values take.
  int64_t file_position = 0;  // Roughly the file offset of the slice's end. 0 for a stream.
};

class ColumnarFile {
 public:
  virtual ~ColumnarFile() = default;

  [[nodiscard]] virtual std::vector<ColumnDescription> columns() const = 0;
  /// Chooses the readable columns to read, and a slice's target size. Call it once, before `next`.
  virtual void select(const std::vector<size_t>& columns, int64_t slice_bytes) = 0;
  /// Null at the end of the file.
  virtual std::shared_ptr<ColumnarSlice> next() = 0;
};

/// The functions that open files. They live in a shared library that is loaded on demand.
struct ColumnarFormats {
  /// Returns the next bytes of a stream: as many as it is asked for, unless the stream ends.
  using Take = std::function<std::string(int64_t count)>;

  /// Each column reads at least `read_bytes` at a time, and has a buffer of that size.
  std::unique_ptr<ColumnarFile> (*open_parquet)(std::unique_ptr<InputFile> file,
                                                int64_t read_bytes);
  std::unique_ptr<ColumnarFile> (*open_arrow_file)(std::unique_ptr<InputFile> file);
  std::unique_ptr<ColumnarFile> (*open_arrow_stream)(Take take);
};

/// The symbol through which the shared library provides its ColumnarFormats.
inline constexpr const char* columnar_formats_entry = "edl_columnar_formats";

}  // namespace edl
