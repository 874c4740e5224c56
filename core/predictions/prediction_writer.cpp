#include "core/predictions/prediction_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/base/mapped.h"
#include "core/base/maths.h"
#include "core/base/text.h"
#include "core/metrics/breakdown.h"
#include "core/metrics/metric.h"
#include "core/predictions/prediction_columns.h"
#include "core/schema/label_units.h"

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

/// A regression's output in the label's units, with only the digits that the output decides. The
/// output is a sum of floats of about the size 1, so being near 0 makes it no more precise.
double predicted_number(const Target& target, float output) {
  const double value = as_prediction(target, output);
  if (value == 0 || value == target.min_prediction || !std::isfinite(value)) return value;
  const double spacing = std::ldexp(target.label_scale * std::numeric_limits<float>::epsilon(),
                                    std::ilogb(std::max(std::abs(output), 1.0F)));
  const auto digits = static_cast<int>(std::floor(maths::log10(std::abs(value))) -
                                       std::floor(maths::log10(spacing)));
  const double shorter = to_digits(value, digits);
  return std::abs(shorter - value) <= spacing / 2 ? shorter : to_digits(value, digits + 1);
}

class TextPredictionWriter final : public PredictionWriter {
 public:
  TextPredictionWriter(const Schema& schema, const std::vector<std::string>& keys,
                       const OutputOptions& output, FileSystem& files,
                       std::vector<std::string>& warnings)
      : targets_(schema.targets),
        json_lines_(output.json_lines),
        raw_(output.raw),
        columns_(prediction_columns(schema, keys, output.columns)),
        file_(files.create(output.path)),
        warnings_(warnings) {
    for (const Target& target : targets_) {
      const bool numbers = std::ranges::all_of(target.classes, is_small_integer);
      first_outputs_.push_back(schema.first_output(class_cells_.size()));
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
    const Target& target = targets_[column.target];
    if (!outputs.empty())
      outputs = outputs.subspan(first_outputs_[column.target], target.output_width());
    if (outputs.empty() || std::isnan(outputs[0])) {
      append_number(NAN);
    } else if (column.source == PredictionColumn::Source::output) {
      append_number(outputs[column.index]);
    } else if (column.source == PredictionColumn::Source::probability) {
      append_number(probability(column.index, outputs));
    } else if (target.task == Task::regression) {
      append_number(predicted_number(target, outputs[0]));
    } else {
      buffer_ += class_cells_[column.target][predicted_class(outputs, target.threshold)];
    }
  }

  /// A binary target has one output, the probability of its positive class.
  static float probability(size_t class_index, std::span<const float> outputs) {
    if (outputs.size() > 1) return outputs[class_index];
    return class_index == 1 ? outputs[0] : 1 - outputs[0];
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

  std::vector<Target> targets_;
  std::vector<int64_t> first_outputs_;  // Per target.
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
  return std::make_unique<TextPredictionWriter>(schema, keys, output, files, warnings);
}

}  // namespace edl
