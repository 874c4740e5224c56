// Each column of each row group is decoded by itself, a slice at a time, by the thread that wants
// the slice. So threads share out small row groups, follow each other through the columns of a
// large one, and hold only a page or two of each column.
#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>

#include "core/arrow_module/column_values.h"
#include "core/arrow_module/formats.h"
#include "core/arrow_module/status.h"
#include "core/arrow_module/streams.h"
#include "core/base/error.h"
#include "core/base/mapped.h"

namespace edl {
namespace {

constexpr int64_t read_buffer_bytes = 1 << 20;

[[noreturn]] void refuse_count() {
  throw IoError("it has another number of values than its row group has rows");
}

/// The name of a column's type if Arrow would pass its encoded bytes on as values, and else empty.
std::string_view opaque_type_of(const parquet::ColumnDescriptor& column) {
  if (column.logical_type()->is_interval()) return "interval";
  for (const auto* group = column.schema_node()->parent(); group != nullptr;
       group = group->parent()) {
    if (group->logical_type()->is_variant()) return "variant";
  }
  return "";
}

/// Reads strings that are all in their column's dictionary as codes. Arrow's arrays would copy
/// either each string, or the dictionary for each slice.
class CodeReader {
 public:
  explicit CodeReader(std::shared_ptr<parquet::ColumnReader> reader) : reader_(std::move(reader)) {}

  ColumnValues read(int64_t records) {
    auto& reader = static_cast<parquet::ByteArrayReader&>(*reader_);
    const int16_t present_level = reader.descr()->max_definition_level();
    std::vector<int16_t> levels(records, present_level);
    std::vector<int32_t> codes(records);
    int64_t present = 0;
    for (int64_t done = 0; done < records;) {
      const parquet::ByteArray* entries = nullptr;
      int32_t size = 0;
      int64_t found = 0;
      const int64_t taken = reader.ReadBatchWithDictionary(
          records - done, &levels[done], nullptr, &codes[present], &found, &entries, &size);
      if (taken <= 0) refuse_count();
      if (!dictionary_) copy_dictionary({entries, static_cast<size_t>(size)});
      done += taken;
      present += found;
    }
    const auto null_code = static_cast<int32_t>(dictionary_->views.size() - 1);
    uint32_t largest = 0;
    for (const int32_t code : std::span(codes).first(present))
      largest = std::max(largest, static_cast<uint32_t>(code));
    if (present > 0 && std::cmp_greater_equal(largest, null_code)) refuse_dictionary_index();
    if (present < records && std::ranges::count(levels, present_level) != present) refuse_count();
    if (present < records) codes = with_nulls(codes, levels, null_code);
    return {.texts = dictionary_, .codes = std::move(codes)};
  }

 private:
  /// Parquet stores no code for a null. `codes` is as long as `levels`, and ends with zeros.
  [[nodiscard]] std::vector<int32_t> with_nulls(std::span<const int32_t> codes,
                                                std::span<const int16_t> levels,
                                                int32_t null_code) const {
    const int16_t present_level = reader_->descr()->max_definition_level();
    std::vector<int32_t> all(levels.size());
    size_t next = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      // Arithmetic, unlike a branch, need not predict which values are null.
      const auto is_present = static_cast<int32_t>(levels[i] == present_level);
      all[i] = null_code + (is_present * (codes[next] - null_code));
      next += is_present;
    }
    return all;
  }

  void copy_dictionary(std::span<const parquet::ByteArray> entries) {
    auto bytes = std::make_shared<std::string>();
    for (const parquet::ByteArray& entry : entries) *bytes += std::string_view(entry);
    dictionary_ = std::make_shared<TextValues>(TextValues{.bytes = bytes});
    dictionary_->views.reserve(entries.size() + 1);
    std::string_view rest = *bytes;
    for (const parquet::ByteArray& entry : entries) {
      dictionary_->views.push_back(rest.substr(0, entry.len));
      rest.remove_prefix(entry.len);
    }
    dictionary_->views.emplace_back();  // For the nulls.
  }

  std::shared_ptr<parquet::ColumnReader> reader_;
  std::shared_ptr<TextValues> dictionary_;
};

/// What the slices of a file share.
struct ParquetSource {
  std::unique_ptr<parquet::arrow::FileReader> reader;
  std::vector<Leaf> leaves;
  int64_t slice_records = 0;
};

/// One column of one row group.
class ColumnChunk {
 public:
  ColumnChunk(const ParquetSource& source, int row_group, int column, int64_t records)
      : source_(source),
        row_group_(row_group),
        column_(column),
        records_(records),
        converter_(source.leaves[column].path) {}

  /// Pages decode only in order, so a thread that comes early decodes the slices before its own.
  ColumnValues read(int64_t first_record) {
    const std::scoped_lock lock(mutex_);
    if (failure_ && decoded_ <= first_record) std::rethrow_exception(failure_);
    try {
      while (decoded_ <= first_record) {
        const int64_t count = std::min(source_.slice_records, records_ - decoded_);
        waiting_[decoded_] = decode(count);
        decoded_ += count;
      }
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
    return std::move(waiting_.extract(first_record).mapped());
  }

 private:
  void open() {
    if (source_.leaves[column_].holds_byte_strings) {
      auto column = source_.reader->parquet_reader()
                        ->RowGroup(row_group_)
                        ->ColumnWithExposeEncoding(column_, parquet::ExposedEncoding::DICTIONARY);
      if (column->GetExposedEncoding() == parquet::ExposedEncoding::DICTIONARY &&
          column->type() == parquet::Type::BYTE_ARRAY) {
        codes_.emplace(std::move(column));
        return;
      }
    }
    batches_ = value_of(source_.reader->GetRecordBatchReader({row_group_}, {column_}));
  }

  ColumnValues decode(int64_t count) {
    if (decoded_ == 0) open();
    if (codes_) return codes_->read(count);
    arrow::ArrayVector parts;
    while (count > 0) {
      const std::shared_ptr<arrow::RecordBatch> batch = value_of(batches_->Next());
      if (!batch || batch->num_rows() == 0 || batch->num_rows() > count) refuse_count();
      check(batch->Validate());
      parts.push_back(batch->column(0));
      count -= batch->num_rows();
    }
    return converter_.convert(
        parts.size() == 1 ? parts[0] : value_of(arrow::Concatenate(parts, memory_pool())));
  }

  const ParquetSource& source_;
  int row_group_;
  int column_;
  int64_t records_;

  std::mutex mutex_;  // Guards the fields below.
  LeafConverter converter_;
  std::optional<CodeReader> codes_;  // The column is read through this, or through `batches_`.
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int64_t decoded_ = 0;
  std::map<int64_t, ColumnValues> waiting_;  // Slices that are not yet read, by their first record.
  std::exception_ptr failure_;
};

struct RowGroup {
  std::shared_ptr<const ParquetSource> source;
  std::map<size_t, ColumnChunk> chunks;  // By column.
  int64_t records = 0;
};

class ParquetSlice final : public ColumnarSlice {
 public:
  ParquetSlice(std::shared_ptr<RowGroup> group, int64_t first_record)
      : group_(std::move(group)), first_record_(first_record) {}

  ColumnValues read(size_t column) override {
    return group_->chunks.at(column).read(first_record_);
  }

 private:
  std::shared_ptr<RowGroup> group_;
  int64_t first_record_;  // In the row group.
};

class ParquetFile final : public ColumnarFile {
 public:
  explicit ParquetFile(std::unique_ptr<InputFile> file) : file_bytes_(file->size()) {
    parquet::ReaderProperties pages(memory_pool());
    pages.enable_buffered_stream();
    pages.set_buffer_size(read_buffer_bytes);
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
    arrays.set_pre_buffer(false);
    arrays.set_arrow_extensions_enabled(true);
    // Spark's INT96 timestamps may lie outside the years that 64 bits of nanoseconds hold.
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    source_->reader = value_of(parquet::arrow::FileReader::Make(
        memory_pool(), parquet::ParquetFileReader::Open(arrow_file_of(std::move(file)), pages),
        arrays));
    metadata_ = source_->reader->parquet_reader()->metadata();
    std::shared_ptr<arrow::Schema> schema;
    check(source_->reader->GetSchema(&schema));
    source_->leaves = leaves_of(*schema);
    if (std::ssize(source_->leaves) != metadata_->num_columns())
      throw IoError("its schema does not fit its columns");
    for (int i = 0; i < metadata_->num_columns(); ++i) {
      const std::string_view type = opaque_type_of(*metadata_->schema()->Column(i));
      if (type.empty()) continue;
      source_->leaves[i].description.type = type;
      source_->leaves[i].description.is_readable = false;
    }
  }

  [[nodiscard]] std::vector<ColumnDescription> columns() const override {
    for (int i = 0; i < metadata_->num_row_groups(); ++i) {
      if (metadata_->RowGroup(i)->num_rows() != 0)
        return mapped(source_->leaves, &Leaf::description);
    }
    return {};  // The schema of a file without records need not fit the other files.
  }

  void select(const std::vector<size_t>& columns, int64_t slice_bytes) override {
    selected_ = columns;
    for (int i = 0; i < metadata_->num_row_groups(); ++i) {
      const std::unique_ptr<parquet::RowGroupMetaData> group = metadata_->RowGroup(i);
      if (group->num_rows() < 0) refuse_count();
      record_bytes_ = std::max(record_bytes_, record_bytes_of(*group));
      file_records_ += static_cast<double>(group->num_rows());
    }
    source_->slice_records = records_per_slice(std::ssize(columns), record_bytes_, slice_bytes);
    source_->reader->set_batch_size(source_->slice_records);
  }

  std::shared_ptr<ColumnarSlice> next() override {
    while (!group_ || next_record_ == group_->records) {
      if (next_group_ == metadata_->num_row_groups()) return nullptr;
      start_row_group(next_group_++);
    }
    auto slice = std::make_shared<ParquetSlice>(group_, next_record_);
    slice->records = std::min(source_->slice_records, group_->records - next_record_);
    slice->bytes = slice->records * record_bytes_;
    next_record_ += slice->records;
    records_so_far_ += static_cast<double>(slice->records);
    slice->file_position =
        static_cast<int64_t>(static_cast<double>(file_bytes_) * (records_so_far_ / file_records_));
    return slice;
  }

 private:
  /// The mean size of a record's selected values, once they are decoded.
  [[nodiscard]] int64_t record_bytes_of(const parquet::RowGroupMetaData& group) const {
    constexpr double largest = 1 << 30;  // A damaged file may claim any size.
    double bytes = 0;
    for (const size_t column : selected_) {
      const auto chunk = group.ColumnChunk(static_cast<int>(column));
      const bool is_list = metadata_->schema()->Column(column)->max_repetition_level() > 0;
      if (!is_list && chunk->num_values() != group.num_rows()) refuse_count();
      bytes += std::max(static_cast<double>(chunk->total_uncompressed_size()),
                        static_cast<double>(chunk->num_values()) * sizeof(double));
    }
    if (group.num_rows() == 0) return 0;
    return static_cast<int64_t>(
        std::clamp(bytes / static_cast<double>(group.num_rows()), 0.0, largest));
  }

  void start_row_group(int number) {
    group_ = std::make_shared<RowGroup>();
    group_->source = source_;
    group_->records = metadata_->RowGroup(number)->num_rows();
    for (const size_t column : selected_) {
      group_->chunks.try_emplace(column, *source_, number, static_cast<int>(column),
                                 group_->records);
    }
    next_record_ = 0;
  }

  int64_t file_bytes_;
  std::shared_ptr<ParquetSource> source_ = std::make_shared<ParquetSource>();
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<size_t> selected_;
  int64_t record_bytes_ = 0;  // In the row group whose records are the largest.
  double file_records_ = 0;
  double records_so_far_ = 0;

  std::shared_ptr<RowGroup> group_;
  int next_group_ = 0;
  int64_t next_record_ = 0;  // In `group_`.
};

}  // namespace

std::unique_ptr<ColumnarFile> open_parquet(std::unique_ptr<InputFile> file) {
  return std::make_unique<ParquetFile>(std::move(file));
}

}  // namespace edl

EDL_ARROW_ENTRY edl::ColumnarFormats* edl_columnar_formats() {
  static edl::ColumnarFormats formats{.open_parquet = edl::open_parquet,
                                      .open_arrow_file = edl::open_arrow_file,
                                      .open_arrow_stream = edl::open_arrow_stream};
  return &formats;
}
