// core/formats: one reader for each file format, which turns the user's data files into cells (one
// value per record and column). Readers do not know which columns are labels, weights or features.
//
// To add a format, define a `Format` in a file of its own, and list it in `all_formats`.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/input.h"
#include "core/formats/reader.h"

namespace edl {

/// A Hive-style partition: a folder named `column=value` gives the files below it an extra column.
struct Partition {
  std::string column;
  std::string value;
  bool varies = false;  // Whether other files of the data set have another value.
};

/// One file of a data set.
struct Source {
  std::string path;
  std::string label_path;  // For an array file, such as .npy or IDX: the file with its labels.
  std::string class_name;  // For an image: the name of its folder, which is its class.
  bool is_image = false;
  std::vector<Partition> partitions;
};

struct Format {
  std::string_view name;
  bool is_text = false;  // If so, the functions below get the file converted to UTF-8.
  /// Whether a file has this format, judged by its first bytes and by its name, which is given in
  /// lower case and without `.gz` or `.zst`.
  bool (*recognises)(std::string_view start, std::string_view name) = nullptr;
  /// `input` outlives the reader.
  std::unique_ptr<Reader> (*open)(Input& input, const Source&, const ReaderOptions&) = nullptr;
};

extern const Format arrow_format;
extern const Format cifar_format;
extern const Format csv_format;
extern const Format idx_format;
extern const Format images_format;
extern const Format jsonl_format;
extern const Format libsvm_format;
extern const Format npy_format;
extern const Format parquet_format;
extern const Format recordio_format;
extern const Format tfrecord_format;

/// The formats, in the order in which detection tries them.
std::span<const Format* const> all_formats();

/// An open data file and its reader. The format is detected, unless the job states it.
class OpenFile {
 public:
  OpenFile(const Source& source, const ReaderOptions& options)
      : OpenFile(Input::open(source.path), source, options) {}
  OpenFile(Input input, const Source& source, const ReaderOptions& options);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  [[nodiscard]] Reader& reader() const { return *reader_; }
  /// Whether the format is text, Parquet or Arrow. Only these may have a column of image paths.
  [[nodiscard]] bool is_table() const {
    return format_->is_text || format_ == &parquet_format || format_ == &arrow_format;
  }
  [[nodiscard]] const Input& input() const { return input_; }
  /// The format and what was detected, as in "csv (semicolons, decimal commas)".
  [[nodiscard]] std::string description() const;

 private:
  const Format& choose_format(const Source& source, const ReaderOptions& options);

  Input input_;
  const Format* format_;
  std::unique_ptr<Reader> reader_;
};

/// A path's last part, in lower case and without `.gz` or `.zst`.
std::string normalized_file_name(std::string_view path);

}  // namespace edl
