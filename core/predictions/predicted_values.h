// From a record's outputs to the values of its predictions, whatever file they go to.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/predictions/prediction_columns.h"

namespace edl {

/// A class, or else a number, which is NaN for a skipped record.
struct PredictedValue {
  std::optional<size_t> class_index;
  double number = NAN;
};

class PredictedValues {
 public:
  explicit PredictedValues(const Schema& schema);

  /// `column` must not be one of `data.key`. `outputs` is empty for a skipped record.
  [[nodiscard]] PredictedValue of(const PredictionColumn& column,
                                  std::span<const float> outputs) const;
  /// A regression's predictions are doubles, and all other numbers are floats.
  [[nodiscard]] bool is_double(const PredictionColumn& column) const;
  /// Writes the fewest digits that read back as the column's number. For NaN and infinity, which
  /// stand for a missing value, it writes nothing and returns false.
  bool append_number(const PredictionColumn& column, double number, std::string& out) const;

 private:
  std::vector<Target> targets_;
  std::vector<int64_t> first_outputs_;  // Per target.
};

/// Whether the classes are written as numbers.
bool has_integer_classes(const Target& target);

}  // namespace edl
