// Where a model goes wrong, as `edl report` draws it. Its size does not grow with the records, and
// every part counts a record by its weight.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace edl {

template <size_t Width>
using NumberRows = std::vector<std::array<double, Width>>;

/// A part is empty where it does not suit the task, or the records leave it undefined.
struct Breakdown {
  /// The records' weight by [true class][predicted class].
  std::vector<std::vector<double>> confusion;
  /// (false positive rate, true positive rate), from (0, 0) to (1, 1).
  NumberRows<2> roc;
  /// (recall, precision, the threshold of probability that gives them), by rising recall.
  NumberRows<3> precision_recall;
  /// (mean probability, share that came true, share of all weight) for groups of like probability:
  /// that of the positive class or, with more than two classes, of the predicted one.
  NumberRows<3> calibration;

  // A residual is the label minus the prediction, in the label's own units.
  /// (lowest residual, highest residual, share of all weight). The outer bins take the outliers.
  NumberRows<3> residual_histogram;
  /// (mean prediction, mean residual, its 10th percentile, its 90th) for groups of like prediction.
  NumberRows<4> residual_bands;
  /// (prediction, residual) of a few hundred records.
  NumberRows<2> residual_sample;
};

/// Rounds to significant digits, which keeps a number's text short.
double to_digits(double value, int digits = 4);

}  // namespace edl
