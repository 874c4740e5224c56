// Turns the model's outputs for a record into the values in a predictions file, of any format.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/predictions/prediction_columns.h"

namespace edl {

/// A class, or else a number, which is NaN for a record that was skipped as unusable.
struct PredictedValue {
  std::optional<size_t> class_index;
  double number = NAN;
};

class PredictedValues {
 public:
  explicit PredictedValues(const Schema& schema);

  /// `column` must not be a key column, which the job's `data.key` copies from the input data.
  /// `outputs` is empty for a skipped record.
  [[nodiscard]] PredictedValue of(const PredictionColumn& column,
                                  std::span<const float> outputs) const;
  /// A regression's predictions are doubles, and all other numbers are floats.
  [[nodiscard]] bool is_double(const PredictionColumn& column) const;
  /// Appends the fewest digits that read back as `number` in the column's type, float or double.
  /// For NaN and infinity, which stand for a missing value, it appends nothing and returns false.
  bool append_number(const PredictionColumn& column, double number, std::string& out) const;

 private:
  std::vector<Target> targets_;
  std::vector<int64_t> first_outputs_;  // Per target: its first index in a record's outputs.
};

/// Whether all the target's class names are small integers, and so can be written as numbers.
bool has_integer_classes(const Target& target);

}  // namespace edl
