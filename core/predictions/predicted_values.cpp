// Turns a model's outputs for one record into the values of the prediction columns. A target is
// one thing that the model predicts, and a column's `index` picks one of its outputs or classes.
#include "core/predictions/predicted_values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "core/base/maths.h"
#include "core/metrics/breakdown.h"
#include "core/metrics/metric.h"
#include "core/schema/label_units.h"

namespace edl {
namespace {

/// Whether `text` is an integer that JSON readers, which use doubles, give back unchanged.
bool is_small_integer(const std::string& text) {
  int32_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return std::to_string(value) == text;
}

/// A regression's output in the label's units, rounded to its true precision. The output is a
/// sum of floats of magnitude about 1, so an output near 0 is no more precise than an output of 1.
double predicted_number(const Target& target, float output) {
  const double value = as_prediction(target, output);  // Undoes the labels' standardisation.
  // A value that was clamped to the job's lower bound, `min_prediction`, is already exact.
  if (value == 0 || value == target.min_prediction || !std::isfinite(value)) return value;
  const double spacing = std::ldexp(target.label_scale * std::numeric_limits<float>::epsilon(),
                                    std::ilogb(std::max(std::abs(output), 1.0F)));
  const auto digits = static_cast<int>(std::floor(maths::log10(std::abs(value))) -
                                       std::floor(maths::log10(spacing)));
  const double shorter = round_to_digits(value, digits);
  return std::abs(shorter - value) <= spacing / 2 ? shorter : round_to_digits(value, digits + 1);
}

/// A binary target has one output, the probability of its positive class.
float class_probability(size_t class_index, std::span<const float> outputs) {
  if (outputs.size() > 1) return outputs[class_index];
  return class_index == 1 ? outputs[0] : 1 - outputs[0];
}

}  // namespace

PredictedValues::PredictedValues(const Schema& schema) : targets_(schema.targets) {
  first_outputs_.reserve(targets_.size());
  for (size_t i = 0; i < targets_.size(); ++i) first_outputs_.push_back(schema.first_output(i));
}

PredictedValue PredictedValues::of(const PredictionColumn& column,
                                   std::span<const float> outputs) const {
  if (outputs.empty()) return {};  // The record was skipped.
  const Target& target = targets_[column.target];
  outputs = outputs.subspan(first_outputs_[column.target], target.output_width());
  if (std::isnan(outputs[0])) return {};
  if (column.source == PredictionColumn::Source::output) return {.number = outputs[column.index]};
  if (column.source == PredictionColumn::Source::probability)
    return {.number = class_probability(column.index, outputs)};
  if (target.task == Task::regression) return {.number = predicted_number(target, outputs[0])};
  return {.class_index = predicted_class(outputs, target.threshold)};
}

bool PredictedValues::is_double(const PredictionColumn& column) const {
  return column.source == PredictionColumn::Source::prediction &&
         targets_[column.target].task == Task::regression;
}

bool PredictedValues::append_number(const PredictionColumn& column, double number,
                                    std::string& out) const {
  if (!std::isfinite(number)) return false;
  std::array<char, 32> digits;
  char* first = digits.data();
  char* last = first + digits.size();
  out.append(first, is_double(column) ? std::to_chars(first, last, number).ptr
                                      : std::to_chars(first, last, static_cast<float>(number)).ptr);
  return true;
}

bool has_integer_classes(const Target& target) {
  return std::ranges::all_of(target.classes, is_small_integer);
}

}  // namespace edl
