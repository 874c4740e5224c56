#include "core/arrow/parquet_writer.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/writer.h>

#include "core/arrow_module/status.h"
#include "core/arrow_module/streams.h"

namespace edl {
namespace {

/// A row group is buffered in memory until it has about this size.
constexpr int64_t row_group_bytes = 32 << 20;

std::shared_ptr<arrow::DataType> arrow_type_of(ParquetColumn::Type type) {
  using enum ParquetColumn::Type;
  if (type == string) return arrow::utf8();
  if (type == boolean) return arrow::boolean();
  if (type == int64) return arrow::int64();
  return type == float32 ? arrow::float32() : arrow::float64();
}

class RowGroupWriter final : public ParquetWriter {
 public:
  RowGroupWriter(OutputFile& file, const std::vector<ParquetColumn>& columns) {
    arrow::FieldVector fields;
    fields.reserve(columns.size());
    builders_.reserve(columns.size());
    for (const ParquetColumn& column : columns) {
      fields.push_back(arrow::field(column.name, arrow_type_of(column.type)));
      builders_.push_back(value_of(arrow::MakeBuilder(fields.back()->type(), memory_pool())));
    }
    const auto properties = parquet::WriterProperties::Builder()
                                .memory_pool(memory_pool())
                                ->compression(arrow::Compression::SNAPPY)
                                ->build();
    writer_ = value_of(parquet::arrow::FileWriter::Open(arrow::Schema(fields), memory_pool(),
                                                        arrow_output_of(file), properties));
  }

  void add_null() override { end_cell(next<arrow::ArrayBuilder>().AppendNull()); }

  void add_string(std::string_view text) override {
    buffered_bytes_ += std::ssize(text);
    end_cell(next<arrow::StringBuilder>().Append(text));
  }

  void add_boolean(bool truth) override { end_cell(next<arrow::BooleanBuilder>().Append(truth)); }

  void add_integer(int64_t number) override {
    end_cell(next<arrow::Int64Builder>().Append(number));
  }

  void add_real(double number) override {
    end_cell(next<arrow::ArrayBuilder>().type()->id() == arrow::Type::FLOAT
                 ? next<arrow::FloatBuilder>().Append(static_cast<float>(number))
                 : next<arrow::DoubleBuilder>().Append(number));
  }

  void finish() override {
    if (buffered_bytes_ > 0) write_row_group();
    check(writer_->Close());
  }

 private:
  template <typename Builder>
  Builder& next() {
    return static_cast<Builder&>(*builders_[column_]);
  }

  void end_cell(const arrow::Status& status) {
    check(status);
    buffered_bytes_ += sizeof(double);
    if (++column_ < builders_.size()) return;
    column_ = 0;
    if (buffered_bytes_ >= row_group_bytes) write_row_group();
  }

  void write_row_group() {
    check(writer_->NewRowGroup());
    for (const auto& builder : builders_)
      check(writer_->WriteColumnChunk(*value_of(builder->Finish())));
    buffered_bytes_ = 0;
  }

  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  size_t column_ = 0;  // The column that the next cell goes into.
  int64_t buffered_bytes_ = 0;
};

std::unique_ptr<ParquetWriter> create_parquet(OutputFile& file,
                                              const std::vector<ParquetColumn>& columns) {
  return std::make_unique<RowGroupWriter>(file, columns);
}

}  // namespace
}  // namespace edl

/// The entry point that the main program looks up after loading this shared library.
EDL_ARROW_ENTRY edl::ParquetWriters* edl_parquet_writers() {
  static edl::ParquetWriters writers{.create = edl::create_parquet};
  return &writers;
}
