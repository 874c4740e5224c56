// The data for `edl report`'s charts of a model's errors. Its size does not grow with the number of
// records, and every chart counts a record by its weight.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace edl {

template <size_t Width>
using NumberRows = std::vector<std::array<double, Width>>;

/// A field is empty if it does not apply to the task, or the records leave it undefined.
struct Breakdown {
  /// The records' weight by [true class][predicted class].
  std::vector<std::vector<double>> confusion;
  /// (false positive rate, true positive rate), from (0, 0) to (1, 1).
  NumberRows<2> roc;
  /// (recall, precision, the threshold of probability that gives them), by rising recall.
  NumberRows<3> precision_recall;
  /// (mean probability, observed frequency, share of all weight) for each bin of probability. The
  /// probability is the positive class's or, with more than two classes, the predicted class's.
  NumberRows<3> calibration;

  // A residual is the label minus the prediction, in the label's own units.
  /// (lowest residual, highest residual, share of all weight). The outer bins take the outliers.
  NumberRows<3> residual_histogram;
  /// (mean prediction, mean residual, its 10th percentile, its 90th) for each bin of predictions.
  NumberRows<4> residual_bands;
  /// (prediction, residual) of a few hundred records.
  NumberRows<2> residual_sample;
};

/// Rounds to significant digits, which keeps a number's text short.
double round_to_digits(double value, int digits = 4);

}  // namespace edl
