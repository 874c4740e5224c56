#include "core/predictions/prediction_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/predictions/parquet_predictions.h"
#include "core/predictions/predicted_values.h"

namespace edl {
namespace {

constexpr size_t prediction_buffer_bytes = 1 << 18;

bool runs_as_formula(std::string_view text) {
  if (text.find_first_of("=+-@\t\r") != 0) return false;
  if (text.find_first_of("+-") != 0 || text.find_first_of("0123456789.") != 1) return true;
  double number = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data() + 1, end, number).ptr != end;
}

void append_json_string(std::string_view text, std::string& out) {
  const bool plain = std::ranges::all_of(text, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  });
  if (plain) {
    out.append("\"").append(text).append("\"");
  } else {
    out += Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
}

void append_csv_quoted(std::string_view text, std::string& out) {
  out += '"';
  for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
  out += '"';
}

class TextPredictionWriter final : public PredictionWriter {
 public:
  TextPredictionWriter(const Schema& schema, const std::vector<std::string>& keys,
                       const OutputOptions& output, FileSystem& files,
                       std::vector<std::string>& warnings)
      : values_(schema),
        json_lines_(output.json_lines),
        raw_(output.raw),
        columns_(prediction_columns(schema, keys, output.columns)),
        file_(files.create(output.path)),
        warnings_(warnings) {
    for (const Target& target : schema.targets) {
      const bool numbers = has_integer_classes(target);
      class_cells_.push_back(mapped(target.classes, [&](const std::string& name) {
        return numbers ? name : text_cell(name);
      }));
    }
    for (const PredictionColumn& column : columns_) {
      const std::string comma = cell_openings_.empty() ? "" : ",";
      const std::string name = text_cell(column.name);
      cell_openings_.push_back(json_lines_ ? comma + name + ':' : comma);
      if (!json_lines_) buffer_ += comma + name;
    }
    if (!json_lines_) buffer_ += '\n';
  }

  void write(std::span<const std::string_view> keys, std::span<const float> outputs) override {
    const size_t row_start = buffer_.size();
    if (json_lines_) buffer_ += '{';
    for (size_t i = 0; i < columns_.size(); ++i) {
      buffer_ += cell_openings_[i];
      append_cell(columns_[i], keys, outputs);
    }
    // Readers of CSV pass over a blank line, which would shift the rows after it.
    if (buffer_.size() == row_start) buffer_ += "\"\"";
    buffer_ += json_lines_ ? "}\n" : "\n";
    if (buffer_.size() >= prediction_buffer_bytes) flush();
  }

  void finish() override {
    flush();
    file_->sync();
  }

 private:
  void append_cell(const PredictionColumn& column, std::span<const std::string_view> keys,
                   std::span<const float> outputs) {
    if (column.source == PredictionColumn::Source::key) {
      append_text(keys[column.index], buffer_);
      return;
    }
    const PredictedValue value = values_.of(column, outputs);
    if (value.class_index) {
      buffer_ += class_cells_[column.target][*value.class_index];
    } else if (values_.is_double(column)) {
      append_number(value.number);
    } else {
      append_number(static_cast<float>(value.number));
    }
  }

  /// Writes the fewest digits that read back as the same `Real`. NaN and infinity are missing.
  template <typename Real>
  void append_number(Real value) {
    if (!std::isfinite(value)) {
      buffer_ += json_lines_ ? "null" : "";
      return;
    }
    std::array<char, 32> digits;
    char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    buffer_.append(digits.data(), end);
  }

  void append_text(std::string_view text, std::string& out) {
    if (json_lines_) {
      append_json_string(text, out);
    } else if (!raw_ && runs_as_formula(text)) {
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

  void flush() {
    file_->write_text(buffer_);
    buffer_.clear();
  }

  PredictedValues values_;
  bool json_lines_;
  bool raw_;
  std::vector<PredictionColumn> columns_;
  std::unique_ptr<OutputFile> file_;
  std::vector<std::string>& warnings_;
  bool warned_ = false;
  std::vector<std::vector<std::string>> class_cells_;  // Per target: each class as it is written.
  std::vector<std::string> cell_openings_;             // Per column: what comes before its value.
  std::string buffer_;
};

}  // namespace

std::unique_ptr<PredictionWriter> make_prediction_writer(const Schema& schema,
                                                         const std::vector<std::string>& keys,
                                                         const OutputOptions& output,
                                                         FileSystem& files,
                                                         std::vector<std::string>& warnings) {
  if (output.parquet) return make_parquet_prediction_writer(schema, keys, output, files);
  return std::make_unique<TextPredictionWriter>(schema, keys, output, files, warnings);
}

}  // namespace edl
