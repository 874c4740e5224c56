// Reads Parquet and Arrow files. A shared library that wraps Apache Arrow decodes the columns of a
// slice (a range of records) at a time, and this file turns them into each record's cells.
#include "core/arrow/columnar.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "core/arrow/arrow.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/formats/column_names.h"
#include "core/formats/format.h"
#include "core/s3/s3.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view parquet_magic = "PAR1";
constexpr std::string_view encrypted_parquet_magic = "PARE";
constexpr std::string_view arrow_file_magic = "ARROW1\0\0"sv;
constexpr std::string_view arrow_message_marker = "\xFF\xFF\xFF\xFF";

/// The sizes of a column's read buffer. It is large for S3, where each read is a request. It is
/// small for a disk, where Parquet pages larger than the buffer are read without a copy.
constexpr int64_t s3_column_read_bytes = 1 << 20;
constexpr int64_t disk_column_read_bytes = 16 << 10;

/// Remembers the exception of a failed read, to tell an I/O error from a damaged file. Arrow
/// reports both alike, and keeps only an exception's text.
class ReadFailure {
 public:
  template <typename Read>
  auto watch(const Read& read) {
    try {
      return read();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
      throw;
    }
  }

  void rethrow_if_any() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
};

/// A file that records each failed read in a ReadFailure.
class WatchedFile final : public InputFile {
 public:
  WatchedFile(std::shared_ptr<InputFile> file, std::shared_ptr<ReadFailure> failure)
      : file_(std::move(file)), failure_(std::move(failure)) {}

  [[nodiscard]] int64_t size() const override { return file_->size(); }
  void read(int64_t offset, std::span<std::byte> bytes) override {
    failure_->watch([&] { file_->read(offset, bytes); });
  }

 private:
  std::shared_ptr<InputFile> file_;
  std::shared_ptr<ReadFailure> failure_;
};

/// Reads up to `count` bytes in small pieces, so that `input` never buffers a second copy of them.
std::string take_in_pieces(Input& input, int64_t count) {
  constexpr int64_t piece_bytes = 1 << 20;
  std::string bytes;
  while (std::ssize(bytes) < count &&
         input.take(std::min(piece_bytes, count - std::ssize(bytes)), bytes)) {
  }
  return bytes;
}

std::string hint_for_failure(std::string_view cause) {
  const std::string lower = lowercase(cause);
  if (lower.find("decrypt") != std::string::npos) return "edl reads no encrypted file: decrypt it";
  if (lower.find("not implemented") != std::string::npos)
    return "write the file without that column, or convert the column to numbers or text";
  // A damaged file too may ask for more memory than there is.
  if (lower.find("alloc") != std::string::npos)
    return "memory ran out: allow more, or check that the file is not damaged";
  return "it may be damaged: check that its export or download finished";
}

/// A null or an empty list becomes empty text, as in CSV.
void set_cell(const ColumnValues& values, int64_t record, Cell& cell) {
  const bool is_list = !values.list_ends.empty();
  int64_t first = record;
  if (is_list) first = record == 0 ? 0 : values.list_ends[record - 1];
  const int64_t count = is_list ? values.list_ends[record] - first : 1;
  const auto is_null = [&](const auto& numbers) {
    return !is_list && !numbers.empty() && std::isnan(numbers[first]);
  };
  if (count == 0 || is_null(values.doubles) || is_null(values.floats)) {
    cell.set_text("");
  } else if (!values.doubles.empty()) {
    cell.set_doubles(std::span(values.doubles).subspan(first, count));
  } else if (!values.floats.empty()) {
    cell.set_numbers(std::span(values.floats).subspan(first, count));
  } else if (is_list) {
    cell.set_texts(std::span(values.texts->views).subspan(first, count));
  } else {
    // In a dictionary-encoded column, `codes` holds each record's index into the texts.
    cell.set_text(values.texts->views[values.codes.empty() ? record : values.codes[record]]);
  }
}

class ColumnarReader final : public Reader {
 public:
  enum class Kind : uint8_t { parquet, arrow_file, arrow_stream };

  ColumnarReader(Kind kind, Input& input, const ReaderOptions& options)
      : kind_(kind), input_(input), slice_bytes_(static_cast<int64_t>(options.chunk_bytes)) {
    open();
    columns_ = file_->columns();
    name_columns(options);
    // The search for a column of image paths sets no `reads_column` filter, and needs only strings.
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (options.reads_column ? options.reads_column(normalized_column_name(info_.columns[i]))
                               : columns_[i].holds_strings) {
        selected_.push_back(i);
      }
    }
  }

  bool next(Chunk& chunk) override {
    if (!std::exchange(has_started_, true)) start();
    chunk.bytes.clear();
    chunk.slice.reset();
    chunk.slice = guarded([&] { return file_->next(); });
    if (!chunk.slice) {
      if (kind_ == Kind::arrow_stream && !input_.peek(1).empty()) {
        refuse_file({.file = input_.path()}, "more data follows the end of this Arrow stream",
                    "write all the records as one stream, or each stream to a file of its own");
      }
      if (!std::exchange(has_ended_, true)) count_down_pending();
      return false;
    }
    if (columns_.empty())
      refuse_file({.file = input_.path()}, "this file has no columns", "check its export");
    ++pending_;
    // Only Parquet is checked: an Arrow batch's size includes a dictionary that it may share with
    // all other batches.
    if (kind_ == Kind::parquet &&
        std::cmp_greater(chunk.slice->bytes / chunk.slice->records, max_record_bytes)) {
      refuse_file({.file = input_.path()},
                  fmt::format("this file has records larger than the limit of {} MiB",
                              max_record_bytes >> 20),
                  "list the column of large values in `data.ignore`");
    }
    chunk.start = {.record = records_ + 1, .offset = -1};
    records_ += chunk.slice->records;
    return true;
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    const std::shared_ptr<ColumnarSlice> slice = std::move(chunk.slice);
    const std::vector<Cell*> cells =
        mapped(info_.columns, [&](const std::string& name) { return &sink.cell(name); });
    // The sink may take a column's values for the whole slice at once. The other columns go to it
    // cell by cell, unless it needs no cells and accepts all the slice's records in one call.
    std::vector<std::pair<Cell*, ColumnValues>> by_cell;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string& name = info_.columns[column];
      const bool is_read = std::ranges::binary_search(selected_, column);
      ColumnValues values;
      if (is_read) values = guarded([&] { return slice->read(column); }, name);
      if (!sink.take_column(name, values) && is_read) {
        by_cell.emplace_back(cells[column], std::move(values));
      }
    }
    count_down_pending();
    if (sink.accept_taken_columns()) return;
    RecordLocation location = chunk.start;
    for (int64_t record = 0; record < slice->records; ++record, ++location.record) {
      for (const auto& [cell, values] : by_cell) set_cell(values, record, *cell);
      sink.accept(location);
    }
  }

 private:
  [[nodiscard]] std::string_view format_name() const {
    return kind_ == Kind::parquet ? "Parquet" : "Arrow";
  }

  /// Throws if S3 has replaced the object since it was opened, which a read of its last byte shows.
  /// Reading the footer is not enough, since that happens before the columns are read.
  void expect_same_object() const {
    if (!is_s3(input_.path()) || !stored_ || stored_->size() == 0) return;
    std::byte last{};
    stored_->read(stored_->size() - 1, {&last, 1});
  }

  /// Called after each slice is decoded, and once at the end of the file. The last of these calls
  /// checks that the S3 object was not replaced.
  void count_down_pending() const {
    if (--pending_ == 0) expect_same_object();
  }

  /// Calls `read`, and reports any failure other than an I/O error as a problem with the file.
  template <typename Read>
  std::invoke_result_t<Read> guarded(const Read& read, std::string_view column = {}) const {
    try {
      return read();
    } catch (const std::exception& error) {
      failure_->rethrow_if_any();
      expect_same_object();
      const std::string_view cause = error.what();
      refuse_file({.file = input_.path()},
                  fmt::format("cannot read {}this {} file: {}",
                              column.empty() ? "" : "the column " + backticked(column) + " of ",
                              format_name(), printable(cause.substr(0, cause.find('\n')), 300)),
                  hint_for_failure(cause));
    }
  }

  void open() {
    const auto& formats = arrow_interface<ColumnarFormats>(
        columnar_formats_entry, fmt::format("reading {}", format_name()));
    if (kind_ == Kind::arrow_stream) {
      const auto take = [this](int64_t count) {
        return failure_->watch([&] { return take_in_pieces(input_, count); });
      };
      file_ = guarded([&] { return formats.open_arrow_stream(take); });
      return;
    }
    if (!input_.is_as_stored()) {  // The input is being decompressed, as from gzip.
      refuse_file({.file = input_.path()},
                  fmt::format("this {} file is compressed as a whole", format_name()),
                  "unpack it: the format compresses its columns itself");
    }
    stored_ = open_data_file(input_.path());
    auto file = std::make_unique<WatchedFile>(stored_, failure_);
    const int64_t read_bytes = is_s3(input_.path()) ? s3_column_read_bytes : disk_column_read_bytes;
    file_ = guarded([&] {
      return kind_ == Kind::parquet ? formats.open_parquet(std::move(file), read_bytes)
                                    : formats.open_arrow_file(std::move(file));
    });
  }

  void name_columns(const ReaderOptions& options) {
    const Place place{.file = input_.path()};
    if (columns_.size() > max_columns + 1) {  // The label does not count towards the limit.
      refuse_file(place,
                  fmt::format("this file has more than {} columns, which is the limit",
                              with_commas(max_columns)),
                  "keep numbers that belong together in one column of lists");
    }
    std::vector<std::string>& names = info_.columns = mapped(columns_, &ColumnDescription::name);
    for (size_t i = 0; i < names.size(); ++i) {
      if (normalized_column_name(names[i]).empty()) names[i] = positional_name(i);
    }
    make_names_distinct(names, options.training_header);
    // pandas and Dask append an unnamed index to the columns. The job's `data.columns` omits it.
    const auto is_index = [](const std::string& name) {
      return name.starts_with("__index_level_") || name == "__null_dask_index__";
    };
    std::ranges::copy_if(names, std::back_inserter(info_.unused_by_default), is_index);
    const auto index = std::find_if_not(names.rbegin(), names.rend(), is_index).base();
    const auto is_in_job = [&](const std::string& name) {
      return has_column(options.columns, name);
    };
    if (options.columns.empty() || std::all_of(names.begin(), index, is_in_job)) return;
    std::ranges::copy(names_for_columns(index - names.begin(), options, place), names.begin());
  }

  void start() {
    for (const size_t column : selected_) {
      if (columns_[column].is_readable) continue;
      refuse_file({.file = input_.path()},
                  fmt::format("the column {} has the type {}, which edl does not read",
                              backticked(info_.columns[column]), backticked(columns_[column].type)),
                  "convert it to numbers or text, or list it in `data.ignore`, where `NAME.*` "
                  "stands for all fields of a column");
    }
    guarded([&] { file_->select(selected_, slice_bytes_); });
  }

  Kind kind_;
  Input& input_;
  int64_t slice_bytes_;
  std::shared_ptr<ReadFailure> failure_ = std::make_shared<ReadFailure>();
  std::shared_ptr<InputFile> stored_;  // What `file_` reads. Null for a stream.
  std::unique_ptr<ColumnarFile> file_;
  std::vector<ColumnDescription> columns_;
  std::vector<size_t> selected_;
  bool has_started_ = false;
  bool has_ended_ = false;
  mutable std::atomic<int64_t> pending_ = 1;  // Slices not yet decoded, plus 1 until `has_ended_`.
  int64_t records_ = 0;
};

/// After the magic comes a Thrift structure, which starts with 0x15, or the 4-byte length of an
/// encrypted page, whose last byte is 0. Either tells Parquet from a CSV that starts with `PAR1`.
bool recognises_parquet(std::string_view start, std::string_view name) {
  const bool has_magic =
      start.starts_with(parquet_magic) || start.starts_with(encrypted_parquet_magic);
  return name.ends_with(".parquet") ||
         (has_magic && start.size() >= 8 && (start[4] == '\x15' || start[7] == '\0'));
}

/// A stream starts with a marker and the size of its schema, which is padded to 8 bytes.
bool recognises_arrow(std::string_view start, std::string_view name) {
  return start.starts_with(arrow_file_magic) || name.ends_with(".arrow") ||
         name.ends_with(".arrows") || name.ends_with(".feather") ||
         (start.size() > 8 && start.starts_with(arrow_message_marker) &&
          read_unsigned(start.substr(4), 4) % 8 == 0);
}

std::unique_ptr<Reader> open_parquet_reader(Input& input, const Source& /*source*/,
                                            const ReaderOptions& options) {
  return std::make_unique<ColumnarReader>(ColumnarReader::Kind::parquet, input, options);
}

std::unique_ptr<Reader> open_arrow_reader(Input& input, const Source& /*source*/,
                                          const ReaderOptions& options) {
  using enum ColumnarReader::Kind;
  const bool is_file = input.peek(arrow_file_magic.size()) == arrow_file_magic;
  return std::make_unique<ColumnarReader>(is_file ? arrow_file : arrow_stream, input, options);
}

}  // namespace

const Format parquet_format = {
    .name = "parquet", .recognises = recognises_parquet, .open = open_parquet_reader};
const Format arrow_format = {
    .name = "arrow", .recognises = recognises_arrow, .open = open_arrow_reader};

}  // namespace edl
