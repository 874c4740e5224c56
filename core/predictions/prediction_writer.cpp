// Writes predictions as CSV, JSON Lines or Parquet. Keys are the input columns that are copied to
// the output to identify each record, and `outputs` are the model's outputs for one record.
#include "core/predictions/prediction_writer.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/predictions/json_rows.h"
#include "core/predictions/parquet_predictions.h"

namespace edl {
namespace {

constexpr size_t prediction_buffer_bytes = 1 << 18;

/// Whether a spreadsheet would run `text` as a formula. A signed number is no formula.
bool runs_as_formula(std::string_view text) {
  if (text.find_first_of("=+-@\t\r") != 0) return false;
  if (text.find_first_of("+-") != 0 || text.find_first_of("0123456789.") != 1) return true;
  double number = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data() + 1, end, number).ptr != end;
}

void append_csv_quoted(std::string_view text, std::string& out) {
  out += '"';
  for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
  out += '"';
}

/// Gathers rows of text, and writes them in large pieces.
class TextPredictionWriter : public PredictionWriter {
 public:
  explicit TextPredictionWriter(std::unique_ptr<OutputFile> file) : file_(std::move(file)) {}

  void finish() final {
    file_->write_text(buffer_);
    file_->sync();
  }

 protected:
  std::string& buffer() { return buffer_; }

  void end_row() {
    buffer_ += '\n';
    if (buffer_.size() < prediction_buffer_bytes) return;
    file_->write_text(buffer_);
    buffer_.clear();
  }

 private:
  std::unique_ptr<OutputFile> file_;
  std::string buffer_;
};

class JsonLinesPredictionWriter final : public TextPredictionWriter {
 public:
  JsonLinesPredictionWriter(JsonRows rows, std::unique_ptr<OutputFile> file)
      : TextPredictionWriter(std::move(file)), rows_(std::move(rows)) {}

  void write(std::span<const std::string_view> keys, std::span<const float> outputs) override {
    keys_.resize(keys.size());
    std::ranges::copy(keys, keys_.begin());
    rows_.append(keys_, outputs, buffer());
    end_row();
  }

 private:
  JsonRows rows_;  // Formats a row as a JSON object.
  std::vector<std::optional<std::string>> keys_;
};

class CsvPredictionWriter final : public TextPredictionWriter {
 public:
  CsvPredictionWriter(const Schema& schema, std::vector<PredictionColumn> columns,
                      bool keeps_formulas, std::unique_ptr<OutputFile> file,
                      std::vector<std::string>& warnings)
      : TextPredictionWriter(std::move(file)),
        values_(schema),
        keeps_formulas_(keeps_formulas),
        columns_(std::move(columns)),
        warnings_(warnings) {
    for (const Target& target : schema.targets) {
      const bool are_integers = has_integer_classes(target);
      class_cells_.push_back(mapped(target.classes, [&](const std::string& name) {
        return are_integers ? name : text_cell(name);
      }));
    }
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (i > 0) buffer() += ',';
      append_text(columns_[i].name, buffer());
    }
    end_row();
  }

  void write(std::span<const std::string_view> keys, std::span<const float> outputs) override {
    const size_t row_start = buffer().size();
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (i > 0) buffer() += ',';
      append_cell(columns_[i], keys, outputs);
    }
    // Readers of CSV pass over a blank line, which would shift the rows after it.
    if (buffer().size() == row_start) buffer() += "\"\"";
    end_row();
  }

 private:
  void append_cell(const PredictionColumn& column, std::span<const std::string_view> keys,
                   std::span<const float> outputs) {
    if (column.source == PredictionColumn::Source::key) {
      append_text(keys[column.index], buffer());
      return;
    }
    const PredictedValue value = values_.of(column, outputs);
    if (value.class_index) {
      buffer() += class_cells_[column.target][*value.class_index];
    } else {
      values_.append_number(column, value.number, buffer());
    }
  }

  void append_text(std::string_view text, std::string& out) {
    if (!keeps_formulas_ && runs_as_formula(text)) {
      warn_of_formula(text);
      append_text("'" + std::string(text), out);
    } else if (text.find_first_of(",\"\r\n") != std::string_view::npos) {
      append_csv_quoted(text, out);
    } else {
      out += text;
    }
  }

  std::string text_cell(std::string_view text) {
    std::string cell;
    append_text(text, cell);
    return cell;
  }

  void warn_of_formula(std::string_view text) {
    if (std::exchange(warned_, true)) return;
    warnings_.push_back(
        fmt::format("a spreadsheet would run text such as {} as a formula, so it is written with "
                    "a leading `'`; `--raw` writes it as it is",
                    backticked(text)));
  }

  PredictedValues values_;  // Derives a column's class or number from the model's outputs.
  bool keeps_formulas_;     // Whether text that looks like a formula is written unescaped.
  std::vector<PredictionColumn> columns_;
  std::vector<std::string>& warnings_;
  bool warned_ = false;
  std::vector<std::vector<std::string>> class_cells_;  // Per target: each class as it is written.
};

}  // namespace

std::unique_ptr<PredictionWriter> make_prediction_writer(const Schema& schema,
                                                         const std::vector<std::string>& keys,
                                                         const OutputOptions& output,
                                                         FileSystem& files,
                                                         std::vector<std::string>& warnings) {
  if (output.parquet) return make_parquet_prediction_writer(schema, keys, output, files);
  std::vector<PredictionColumn> columns = prediction_columns(schema, keys, output.columns);
  std::unique_ptr<OutputFile> file = files.create(output.path);
  if (output.json_lines) {
    return std::make_unique<JsonLinesPredictionWriter>(JsonRows(schema, std::move(columns)),
                                                       std::move(file));
  }
  return std::make_unique<CsvPredictionWriter>(schema, std::move(columns), output.keeps_formulas,
                                               std::move(file), warnings);
}

}  // namespace edl
