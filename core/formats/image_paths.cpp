// Reads data tables, such as CSV or Parquet files, in which a column holds the paths of images.
// Each record gains the columns `image`, with the image's bytes, and `file`, with its path. A
// column's key is its normalised name. A reader fills a sink's cells, one for each column, and
// then accepts or rejects the record.
#include "core/formats/image_paths.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/column_names.h"
#include "core/formats/encoding.h"
#include "core/formats/image_codec.h"
#include "core/formats/partitions.h"
#include "core/formats/paths.h"
#include "core/formats/pipes.h"
#include "core/formats/wrapping_reader.h"
#include "core/s3/s3.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// How much of a table's start is searched for image paths.
constexpr size_t searched_table_bytes = 64 << 10;
/// A table of paths is read in chunks this small, since all the images that a chunk names are held
/// in memory together, and decoded by one thread.
constexpr size_t path_chunk_bytes = 512;

/// The path of the file that a cell of `table` names, relative to the table's folder, or for
/// standard input to the working folder. A table from Windows has backslashes in its paths.
std::string named_file(const std::string& table, std::string_view written) {
  const std::filesystem::path folder =
      is_descriptor_path(table) ? "" : std::filesystem::path(table).parent_path();
  std::string path(trimmed(written));
  if (is_s3(table) && is_s3(path)) return path;
  if (path.find('\\') != std::string::npos && !path_exists(folder / path)) {
    std::ranges::replace(path, '\\', '/');
  }
  return folder / path;
}

/// A cell's text, or an empty text unless the cell holds exactly one.
std::string_view only_text(const Cell& cell) {
  if (cell.kind == Cell::Kind::texts && cell.texts.size() == 1) return cell.texts[0];
  return cell.kind == Cell::Kind::text ? cell.text : "";
}

/// The last bytes of a file. Parquet compresses its values, but its footer has each column's least
/// and greatest value as plain text.
std::string end_of_file(const std::string& path) {
  constexpr int64_t searched_end_bytes = 256 << 10;
  const std::unique_ptr<InputFile> file = open_data_file(path);
  std::string end(std::min(file->size(), searched_end_bytes), '\0');
  file->read(file->size() - std::ssize(end), std::as_writable_bytes(std::span(end)));
  return end;
}

/// Searches the table's raw bytes for an ending such as `.png`, so that most tables need not be
/// parsed to rule out image paths.
bool may_name_images(Input& text, const ReaderOptions& options) {
  if (!options.image_column.empty()) return true;
  std::string sample(text.peek(searched_table_bytes));
  if (arrow_format.recognises(sample, "")) return true;
  if (parquet_format.recognises(sample, "")) sample = end_of_file(text.path());
  for (size_t dot = sample.find('.'); dot != std::string_view::npos;
       dot = sample.find('.', dot + 1)) {
    size_t end = dot + 1;
    while (end < sample.size() && std::isalpha(static_cast<unsigned char>(sample[end])) != 0) ++end;
    if (end > dot + 3 && has_image_ending(std::string_view(sample).substr(dot, end - dot)))
      return true;
  }
  return false;
}

/// Gathers the files that each column names.
class PathCollector final : public RecordSink {
 public:
  struct Paths {
    Cell cell;              // The column's value in the current record.
    int64_t non_paths = 0;  // Values that are no image's path.
    std::vector<std::string> files;
  };

  /// `stated` is the column of paths that the job names, if any. In that column any text counts as
  /// a path, even without an image's file ending.
  PathCollector(std::string table, std::string_view stated)
      : table_(std::move(table)), stated_(normalized_column_name(stated)) {}

  Cell& cell(std::string_view column) override {
    return columns[normalized_column_name(column)].cell;
  }

  void accept(const RecordLocation& /*location*/) override {
    for (auto& [key, paths] : columns) {
      const std::string_view text = only_text(std::exchange(paths.cell, {}));
      if (missing_.contains(text)) continue;
      if (has_image_ending(trimmed(text)) || (!stated_.empty() && key == stated_)) {
        paths.files.push_back(named_file(table_, text));
      } else {
        ++paths.non_paths;
      }
    }
  }

  void reject(const RecordLocation& /*location*/, RecordError /*record_error*/) override {
    for (auto& [key, paths] : columns) paths.cell = {};
  }

  std::map<std::string, Paths> columns;  // By normalised column name.

 private:
  std::string table_;
  std::string stated_;
  MissingValues missing_;
};

/// Opens a table again from its start, without loading the images that it names.
OpenFile open_without_images(const Source& source, ReaderOptions options) {
  options.reads_image_paths = false;
  options.reads_column = nullptr;  // Parquet and Arrow then decode only columns of strings.
  options.chunk_bytes = searched_table_bytes;
  return {source, options};
}

struct PathColumn {
  std::string key;
  bool has_files = false;  // Whether some file that the column names exists.
};

/// The first column that holds mostly image paths and that the job gives no other role (label,
/// category, id...), preferring columns whose files exist. The key is empty if there is none.
PathColumn detect_path_column(const Source& source, const ReaderOptions& options) {
  const OpenFile table = open_without_images(source, options);
  PathCollector found(source.path, "");
  if (Chunk chunk; table.reader().next(chunk)) table.reader().parse(chunk, found);
  std::vector<std::string> names = table.reader().info().columns;
  for (const auto& [key, paths] : found.columns) names.push_back(key);

  PathColumn without_files;
  for (const std::string& name : names) {
    const std::string key = normalized_column_name(name);
    const PathCollector::Paths& paths = found.columns[key];
    const bool has_other_role =
        std::ranges::any_of(options.columns_with_stated_role, [&](const std::string& stated) {
          return resolve_column(stated, table.reader().info().columns) == key ||
                 matches_column(stated, key);
        });
    if (has_other_role || std::ssize(paths.files) <= paths.non_paths) continue;
    if (std::ranges::any_of(paths.files, path_exists)) return {.key = key, .has_files = true};
    if (without_files.key.empty()) without_files.key = key;
  }
  return without_files;
}

/// Loads the file that each record's path names into the column `image`.
class ImageSink final : public ForwardingSink {
 public:
  ImageSink(RecordSink& target, const std::string& table, const std::string& path_column)
      : ForwardingSink(target), table_(table), path_column_(path_column) {}

  Cell& cell(std::string_view column) override {
    return normalized_column_name(column) == path_column_ ? path_ : ForwardingSink::cell(column);
  }

  /// Declines a whole column's values at once, so that every value arrives as a cell.
  bool take_column(std::string_view /*column*/, const ColumnValues& /*values*/) override {
    return false;
  }

  void accept(const RecordLocation& location) override {
    const std::string_view written = only_text(path_);
    pass_path_on();
    if (const std::string problem = load(written); !problem.empty()) {
      ForwardingSink::reject(
          location,
          {.cause = problem, .hint = "an image's path is relative to the table's folder"});
      return;
    }
    ForwardingSink::cell("image").set_text(bytes_);
    ForwardingSink::accept(location);
  }

  void reject(const RecordLocation& location, RecordError record_error) override {
    pass_path_on();
    ForwardingSink::reject(location, std::move(record_error));
  }

 private:
  void pass_path_on() {
    if (path_column_ != "image") ForwardingSink::cell(path_column_) = path_;
    Cell& file = ForwardingSink::cell("file");
    if (file.kind == Cell::Kind::missing) file = path_;
    path_ = {};
  }

  /// Reads the image into `bytes_`. Returns an error message, or an empty text on success.
  std::string load(std::string_view written) {
    if (written.empty()) return fmt::format("{} names no image here", backticked(path_column_));
    const std::string file = named_file(table_, written);
    if (!is_file_or_s3_object(file)) {
      return fmt::format("there is no image at {}", backticked(written));
    }
    bytes_.clear();
    // `take` is true only if the file has that many bytes.
    const bool is_too_large = Input::open_as_stored(file).take(max_record_bytes + 1, bytes_);
    if (is_too_large) {
      return fmt::format("{} is larger than the limit of {} MiB", backticked(written),
                         max_record_bytes >> 20);
    }
    if (is_encoded_image(bytes_)) return "";
    return fmt::format("{} is no {} image", backticked(written), image_format_names);
  }

  const std::string& table_;
  const std::string& path_column_;
  Cell path_;
  std::string bytes_;
};

class ImagePathReader final : public WrappingReader {
 public:
  ImagePathReader(std::unique_ptr<Reader> table, std::string path, const PathColumn& column)
      : WrappingReader(std::move(table)), path_(std::move(path)) {
    if (!column.has_files) {
      info_.notes.push_back(fmt::format("none of the images in {} found", backticked(column.key)));
      return;
    }
    path_column_ = resolve_column(column.key, info_.columns);
    info_.notes.push_back("images from " + backticked(path_column_));
    info_.unused_by_default.emplace_back("file");  // It is a feature only if the job names it.
    if (!info_.columns.empty() && !has_column(info_.columns, path_column_)) {
      refuse_file({.file = path_},
                  fmt::format("this file has no column {}, which is `data.image.column`",
                              backticked(path_column_)),
                  suggestion(path_column_, info_.columns));
    }
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    ImageSink with_images(sink, path_, path_column_);
    inner().parse(chunk, path_column_.empty() ? sink : with_images);
  }

 private:
  std::string path_;
  std::string path_column_;  // The column's key, or empty when no images are loaded.
};

}  // namespace

std::unique_ptr<Reader> open_with_images(const Format& format, Input& input, const Source& source,
                                         const ReaderOptions& options) {
  PathColumn column{.key = options.image_column, .has_files = true};
  if (column.key.empty() && may_name_images(input, options)) {
    column = detect_path_column(source, options);
  }
  // Partitions are the columns that Hive-style folder names, such as `year=2024`, add.
  if (column.key.empty()) return open_with_partitions(format, input, source, options);
  ReaderOptions table_options = options;
  if (column.has_files) table_options.chunk_bytes = std::min(options.chunk_bytes, path_chunk_bytes);
  if (options.reads_column) {  // The filter on which columns are decoded must let the paths in.
    // `training_header` lists the columns of the first training file.
    table_options.reads_column = [&](const std::string& key) {
      return key == resolve_column(column.key, options.training_header) ||
             options.reads_column(key);
    };
  }
  return std::make_unique<ImagePathReader>(
      open_with_partitions(format, input, source, table_options), source.path, column);
}

bool has_images_from_paths(const FileInfo& info) {
  return has_column(info.unused_by_default, "file");  // ImagePathReader lists it there.
}

std::vector<std::string> images_named_by(const Source& source, ReaderOptions options) {
  // Detecting a CSV file's decimal mark or header can refuse the file. Setting them skips that
  // detection. The header is still needed if the job names the column of paths.
  options.text.decimal = ".";
  if (options.image_column.empty()) {
    options.text.header = false;
    options.columns.clear();
  }
  std::vector<std::string> files;
  try {
    Input text = Input::open(source.path);
    convert_to_utf8(text, options.text.encoding);
    if (!may_name_images(text, options)) return {};
    const OpenFile table = open_without_images(source, options);
    const std::string stated = resolve_column(options.image_column, table.reader().info().columns);
    bool is_first = true;
    for (Chunk chunk; table.is_table() && table.reader().next(chunk);) {
      PathCollector found(source.path, stated);
      table.reader().parse(chunk, found);
      for (auto& [key, paths] : found.columns) {
        std::ranges::move(paths.files, std::back_inserter(files));
      }
      // Like `detect_path_column`, this judges by the first chunk, so a table of web addresses is
      // not read to its end.
      if (is_first && stated.empty() && std::ranges::none_of(files, path_exists)) return {};
      is_first = false;
    }
  } catch (const UserError&) {
    return files;
  }
  return files;
}

}  // namespace edl
