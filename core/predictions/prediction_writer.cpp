#include "core/predictions/prediction_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/metrics/metric.h"
#include "core/predictions/prediction_columns.h"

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

/// Whether `text` is an integer that JSON readers, which use doubles, give back unchanged.
bool is_small_integer(const std::string& text) {
  int32_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return std::to_string(value) == text;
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

class PredictionWriter final : public PredictionSink {
 public:
  PredictionWriter(const Schema& schema, const std::string& key, const OutputOptions& output,
                   FileSystem& files, std::vector<std::string>& warnings)
      : task_(schema.task),
        json_lines_(output.json_lines),
        raw_(output.raw),
        columns_(prediction_columns(schema, key, output.columns)),
        file_(files.create(output.path)),
        warnings_(warnings) {
    const bool numbers = std::ranges::all_of(schema.classes, is_small_integer);
    for (const std::string& name : schema.classes) {
      class_cells_.push_back(numbers ? name : text_cell(name));
    }
    for (const PredictionColumn& column : columns_) {
      const std::string comma = cell_openings_.empty() ? "" : ",";
      const std::string name = text_cell(column.name);
      cell_openings_.push_back(json_lines_ ? comma + name + ':' : comma);
      if (!json_lines_) buffer_ += comma + name;
    }
    if (!json_lines_) buffer_ += '\n';
  }

  void take(int64_t /*position*/, const std::string& key, std::span<const float> outputs) override {
    const size_t row_start = buffer_.size();
    if (json_lines_) buffer_ += '{';
    for (size_t i = 0; i < columns_.size(); ++i) {
      buffer_ += cell_openings_[i];
      append_cell(columns_[i], key, outputs);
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
  void append_cell(const PredictionColumn& column, const std::string& key,
                   std::span<const float> outputs) {
    if (column.source == PredictionColumn::Source::key) {
      append_text(key, buffer_);
    } else if (outputs.empty() || std::isnan(outputs[0])) {
      append_number(NAN);
    } else if (column.source == PredictionColumn::Source::probability) {
      append_number(probability(column.class_index, outputs));
    } else if (task_ == Task::regression) {
      append_number(outputs[0]);
    } else {
      buffer_ += class_cells_[predicted_class(outputs)];
    }
  }

  [[nodiscard]] float probability(size_t class_index, std::span<const float> outputs) const {
    if (task_ == Task::multiclass) return outputs[class_index];
    return class_index == 1 ? outputs[0] : 1 - outputs[0];
  }

  /// Writes the fewest digits that read back as the same float. NaN and infinity are missing.
  void append_number(float value) {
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

  Task task_;
  bool json_lines_;
  bool raw_;
  std::vector<PredictionColumn> columns_;
  std::unique_ptr<OutputFile> file_;
  std::vector<std::string>& warnings_;
  bool warned_ = false;
  std::vector<std::string> class_cells_;    // Each class as it is written.
  std::vector<std::string> cell_openings_;  // Per column: what comes before its value.
  std::string buffer_;
};

}  // namespace

std::unique_ptr<PredictionSink> make_prediction_writer(const Schema& schema, const std::string& key,
                                                       const OutputOptions& output,
                                                       FileSystem& files,
                                                       std::vector<std::string>& warnings) {
  return std::make_unique<PredictionWriter>(schema, key, output, files, warnings);
}

}  // namespace edl
