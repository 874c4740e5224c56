// Reads a Parquet file in slices: ranges of consecutive records within a row group. Each column is
// decoded separately, a slice at a time, by the thread that wants the slice. So threads decode
// small row groups in parallel, form a pipeline over the columns of a large row group, and hold
// only a page or two of each column.
#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>

#include "core/arrow_module/column_values.h"
#include "core/arrow_module/flat_column.h"
#include "core/arrow_module/formats.h"
#include "core/arrow_module/status.h"
#include "core/arrow_module/streams.h"
#include "core/base/error.h"
#include "core/base/mapped.h"

namespace edl {
namespace {

/// The name of a column's type if Arrow would pass its encoded bytes on as values, and else empty.
std::string_view opaque_type_of(const parquet::ColumnDescriptor& column) {
  if (column.logical_type()->is_interval()) return "interval";
  for (const auto* group = column.schema_node()->parent(); group != nullptr;
       group = group->parent()) {
    if (group->logical_type()->is_variant()) return "variant";
  }
  return "";
}

/// What the slices of a file share.
struct ParquetSource {
  std::unique_ptr<parquet::arrow::FileReader> reader;
  std::vector<Leaf> leaves;  // The leaves of the schema's tree of fields, one for each column.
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

  /// Pages decode only in order, so this also decodes any earlier slices not yet decoded.
  ColumnValues read(int64_t first_record) {
    const std::scoped_lock lock(mutex_);
    decode_through(first_record);
    if (decoded_ <= first_record) std::rethrow_exception(failure_);
    return std::move(waiting_.extract(first_record).mapped());
  }

  /// Gets a slice ready for `read`. False if another thread is at work on the column.
  bool try_to_decode(int64_t first_record) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) decode_through(first_record);
    return lock.owns_lock();
  }

 private:
  /// Keeps any exception, which `read` rethrows for the failed slice and for all later slices.
  void decode_through(int64_t record) {
    try {
      while (decoded_ <= record && !failure_) {
        const int64_t count = std::min(source_.slice_records, records_ - decoded_);
        waiting_[decoded_] = decode(count);
        decoded_ += count;
      }
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void open() {
    flat_ = open_flat_column(*source_.reader->parquet_reader()->RowGroup(row_group_), column_,
                             source_.leaves[column_]);
    if (!flat_) batches_ = value_of(source_.reader->GetRecordBatchReader({row_group_}, {column_}));
  }

  ColumnValues decode(int64_t count) {
    if (decoded_ == 0) open();
    if (flat_) return flat_->read(count);
    arrow::ArrayVector parts;
    while (count > 0) {
      const std::shared_ptr<arrow::RecordBatch> batch = value_of(batches_->Next());
      if (!batch || batch->num_rows() == 0 || batch->num_rows() > count) refuse_column_length();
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
  /// Reads a column of one number or string per record. Null for others, which use `batches_`.
  std::unique_ptr<FlatColumn> flat_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int64_t decoded_ = 0;
  std::map<int64_t, ColumnValues> waiting_;  // Decoded but unread slices, by their first record.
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
      : group_(std::move(group)), first_record_(first_record), ahead_(group_->chunks.rbegin()) {}

  ColumnValues read(size_t column) override {
    ColumnChunk& chunk = group_->chunks.at(column);
    // A slice that starts new pages is slow to decode. While another thread holds this column, this
    // thread decodes the later columns, last first, which also does part of that thread's work.
    while (ahead_->first > column && !chunk.try_to_decode(first_record_))
      (ahead_++)->second.try_to_decode(first_record_);
    return chunk.read(first_record_);
  }

 private:
  std::shared_ptr<RowGroup> group_;
  int64_t first_record_;                                   // In the row group.
  std::map<size_t, ColumnChunk>::reverse_iterator ahead_;  // The next column to decode early.
};

class ParquetFile final : public ColumnarFile {
 public:
  ParquetFile(std::unique_ptr<InputFile> file, int64_t read_bytes) : file_bytes_(file->size()) {
    parquet::ReaderProperties pages(memory_pool());
    pages.enable_buffered_stream();
    pages.set_buffer_size(read_bytes);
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
      if (group->num_rows() < 0) refuse_column_length();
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
      if (!is_list && chunk->num_values() != group.num_rows()) refuse_column_length();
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
  int64_t record_bytes_ = 0;  // The largest of the row groups' mean record sizes.
  double file_records_ = 0;
  double records_so_far_ = 0;

  std::shared_ptr<RowGroup> group_;
  int next_group_ = 0;
  int64_t next_record_ = 0;  // In `group_`.
};

}  // namespace

std::unique_ptr<ColumnarFile> open_parquet(std::unique_ptr<InputFile> file, int64_t read_bytes) {
  return std::make_unique<ParquetFile>(std::move(file), read_bytes);
}

}  // namespace edl

EDL_ARROW_ENTRY edl::ColumnarFormats* edl_columnar_formats() {
  static edl::ColumnarFormats formats{.open_parquet = edl::open_parquet,
                                      .open_arrow_file = edl::open_arrow_file,
                                      .open_arrow_stream = edl::open_arrow_stream};
  return &formats;
}
