// Reads Arrow's IPC format, as a file (Feather) or as a stream. Either is a series of record
// batches. A batch is handed out in slices of consecutive records, and stays in memory while any of
// its slices does. Each leaf of the schema (a field with no nested fields) is read as one column,
// so a top-level struct field may give several columns.
#include <algorithm>
#include <map>

#include <arrow/array.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/byte_size.h>

#include "core/arrow_module/column_values.h"
#include "core/arrow_module/formats.h"
#include "core/arrow_module/status.h"
#include "core/arrow_module/streams.h"
#include "core/base/mapped.h"

namespace edl {
namespace {

arrow::ipc::IpcReadOptions ipc_options(std::vector<int> fields = {}) {
  return {.memory_pool = memory_pool(),
          .included_fields = std::move(fields),
          .use_threads = false,
          .ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment};
}

struct IpcColumn {
  IpcColumn(int position_in_batch, const Leaf& leaf)
      : position(position_in_batch), converter(leaf.path) {}

  int position;
  LeafConverter converter;
};

using IpcColumns = std::map<size_t, IpcColumn>;

class IpcSlice final : public ColumnarSlice {
 public:
  IpcSlice(std::shared_ptr<arrow::RecordBatch> batch, std::shared_ptr<IpcColumns> columns)
      : batch_(std::move(batch)), columns_(std::move(columns)) {}

  ColumnValues read(size_t column) override {
    IpcColumn& selected = columns_->at(column);
    return selected.converter.convert(batch_->column(selected.position));
  }

 private:
  std::shared_ptr<arrow::RecordBatch> batch_;
  std::shared_ptr<IpcColumns> columns_;
};

class IpcBatches : public ColumnarFile {
 public:
  [[nodiscard]] std::vector<ColumnDescription> columns() const final {
    return mapped(leaves_, &Leaf::description);
  }

  void select(const std::vector<size_t>& columns, int64_t slice_bytes) final {
    slice_bytes_ = slice_bytes;
    std::vector<int> fields = mapped(columns, [&](size_t column) { return leaves_[column].field; });
    fields.erase(std::ranges::unique(fields).begin(), fields.end());
    positions_ = select_fields(fields);
    for (const size_t column : columns) {
      const auto field = std::ranges::lower_bound(fields, leaves_[column].field) - fields.begin();
      selected_->try_emplace(column, positions_[field], leaves_[column]);
    }
  }

  std::shared_ptr<ColumnarSlice> next() final {
    while (!batch_ || next_record_ == batch_->num_rows()) {
      batch_.reset();
      batch_ = next_batch();
      if (!batch_) return nullptr;
      start_batch();
    }
    const int64_t records =
        std::min(records_per_slice(std::ssize(*selected_), record_bytes_, slice_bytes_),
                 batch_->num_rows() - next_record_);
    auto slice = std::make_shared<IpcSlice>(batch_->Slice(next_record_, records), selected_);
    slice->records = records;
    slice->bytes = records * record_bytes_;
    slice->file_position = file_position();
    next_record_ += records;
    return slice;
  }

 protected:
  void set_schema(const arrow::Schema& schema) { leaves_ = leaves_of(schema); }
  /// Selects the schema's fields to read, given in ascending order. Returns each field's column
  /// index in the batches.
  virtual std::vector<int> select_fields(const std::vector<int>& fields) = 0;
  /// Returns null when no batch is left.
  virtual std::shared_ptr<arrow::RecordBatch> next_batch() = 0;
  [[nodiscard]] virtual int64_t file_position() const { return 0; }

 private:
  /// Validates the batch, since Arrow's reader trusts the offsets and lengths in it.
  void start_batch() {
    check(batch_->Validate());
    int64_t bytes = 0;
    for (const int position : positions_) {
      check(batch_->column(position)->ValidateFull());
      bytes += arrow::util::TotalBufferSize(*batch_->column(position));
    }
    record_bytes_ = std::max<int64_t>(bytes / std::max<int64_t>(1, batch_->num_rows()),
                                      std::ssize(*selected_) * int64_t{sizeof(double)});
    next_record_ = 0;
  }

  std::vector<Leaf> leaves_;
  std::shared_ptr<IpcColumns> selected_ = std::make_shared<IpcColumns>();
  std::vector<int> positions_;  // Each selected field's column index in a batch.
  int64_t slice_bytes_ = 0;

  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t record_bytes_ = 0;
  int64_t next_record_ = 0;
};

class IpcFile final : public IpcBatches {
 public:
  explicit IpcFile(std::unique_ptr<InputFile> file)
      : file_bytes_(file->size()),
        file_(arrow_file_of(std::move(file))),
        reader_(value_of(arrow::ipc::RecordBatchFileReader::Open(file_, ipc_options()))) {
    set_schema(*reader_->schema());
  }

 private:
  std::vector<int> select_fields(const std::vector<int>& fields) override {
    reader_ = value_of(arrow::ipc::RecordBatchFileReader::Open(file_, ipc_options(fields)));
    return mapped(std::views::iota(0, static_cast<int>(fields.size())), std::identity());
  }

  std::shared_ptr<arrow::RecordBatch> next_batch() override {
    if (next_batch_ == reader_->num_record_batches()) return nullptr;
    return value_of(reader_->ReadRecordBatch(next_batch_++));
  }

  [[nodiscard]] int64_t file_position() const override {
    return file_bytes_ / reader_->num_record_batches() * next_batch_;
  }

  int64_t file_bytes_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  int next_batch_ = 0;
};

class IpcStream final : public IpcBatches {
 public:
  /// `take(count)` returns the stream's next `count` bytes, or fewer at its end.
  explicit IpcStream(ColumnarFormats::Take take)
      : reader_(value_of(arrow::ipc::RecordBatchStreamReader::Open(arrow_stream_of(std::move(take)),
                                                                   ipc_options()))) {
    set_schema(*reader_->schema());
  }

 private:
  /// Arrow can select fields only before it reads a stream's schema, so a stream's batches always
  /// have every field.
  std::vector<int> select_fields(const std::vector<int>& fields) override { return fields; }

  std::shared_ptr<arrow::RecordBatch> next_batch() override { return value_of(reader_->Next()); }

  std::shared_ptr<arrow::RecordBatchReader> reader_;
};

}  // namespace

std::unique_ptr<ColumnarFile> open_arrow_file(std::unique_ptr<InputFile> file) {
  return std::make_unique<IpcFile>(std::move(file));
}

std::unique_ptr<ColumnarFile> open_arrow_stream(ColumnarFormats::Take take) {
  return std::make_unique<IpcStream>(std::move(take));
}

}  // namespace edl
