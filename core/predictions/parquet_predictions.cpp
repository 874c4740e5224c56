// Writes predictions to a Parquet file. Keys are the input columns that are copied to the output to
// identify each record. A target is one thing that the model predicts.
#include "core/predictions/parquet_predictions.h"

#include <algorithm>
#include <charconv>

#include "core/arrow/arrow.h"
#include "core/arrow/parquet_writer.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/predictions/predicted_values.h"

namespace edl {
namespace {

/// Loads the shared library that wraps Apache Arrow, on first use.
const ParquetWriters& parquet_writers() {
  return arrow_interface<ParquetWriters>(parquet_writers_entry, "writing Parquet");
}

bool is_boolean_word(const std::string& word) {
  return lowercase(word) == "true" || lowercase(word) == "false";
}

class ParquetPredictionWriter final : public PredictionWriter {
 public:
  ParquetPredictionWriter(const Schema& schema, const std::vector<std::string>& keys,
                          const OutputOptions& output, FileSystem& files)
      : targets_(schema.targets),
        values_(schema),
        columns_(prediction_columns(schema, keys, output.columns)),
        typed_columns_(mapped(columns_,
                              [&](const PredictionColumn& column) {
                                return ParquetColumn{column.name, type_of(column, output)};
                              })),
        file_(files.create(output.path)),
        writer_(parquet_writers().create(*file_, typed_columns_)) {}

  void write(std::span<const std::string_view> keys, std::span<const float> outputs) override {
    for (size_t i = 0; i < columns_.size(); ++i) {
      const PredictionColumn& column = columns_[i];
      if (column.source == PredictionColumn::Source::key) {
        add_text(keys[column.index], typed_columns_[i].type);
      } else if (const PredictedValue value = values_.of(column, outputs); value.class_index) {
        add_text(targets_[column.target].classes[*value.class_index], typed_columns_[i].type);
      } else if (std::isfinite(value.number)) {
        writer_->add_real(value.number);
      } else {
        writer_->add_null();
      }
    }
  }

  void finish() override {
    writer_->finish();
    file_->sync();
  }

 private:
  [[nodiscard]] ParquetColumn::Type type_of(const PredictionColumn& column,
                                            const OutputOptions& output) const {
    using enum ParquetColumn::Type;
    if (column.source == PredictionColumn::Source::key) {
      const std::vector<bool>& integers = output.integer_keys;
      return column.index < integers.size() && integers[column.index] ? int64 : string;
    }
    if (values_.is_double(column)) return float64;
    if (column.source != PredictionColumn::Source::prediction) return float32;
    const Target& target = targets_[column.target];
    if (has_integer_classes(target)) return int64;
    return std::ranges::all_of(target.classes, is_boolean_word) ? boolean : string;
  }

  /// `text` is empty, or spells a value of `type`.
  void add_text(std::string_view text, ParquetColumn::Type type) {
    if (text.empty()) {
      writer_->add_null();
    } else if (type == ParquetColumn::Type::boolean) {
      writer_->add_boolean(lowercase(text) == "true");
    } else if (type == ParquetColumn::Type::int64) {
      int64_t number = 0;
      std::from_chars(text.begin(), text.end(), number);
      writer_->add_integer(number);
    } else if (std::ranges::all_of(text,
                                   [](char byte) { return static_cast<signed char>(byte) >= 0; })) {
      writer_->add_string(text);
    } else {
      writer_->add_string(with_bytes_escaped(text));  // Readers refuse a string that is not UTF-8.
    }
  }

  std::vector<Target> targets_;
  PredictedValues values_;  // Turns the model's outputs into a column's number or class.
  std::vector<PredictionColumn> columns_;
  std::vector<ParquetColumn> typed_columns_;  // One for each of `columns_`.
  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<ParquetWriter> writer_;
};

}  // namespace

// Throws if the library that wraps Apache Arrow cannot be loaded.
void expect_parquet_writer() { parquet_writers(); }

std::unique_ptr<PredictionWriter> make_parquet_prediction_writer(
    const Schema& schema, const std::vector<std::string>& keys, const OutputOptions& output,
    FileSystem& files) {
  return std::make_unique<ParquetPredictionWriter>(schema, keys, output, files);
}

}  // namespace edl
