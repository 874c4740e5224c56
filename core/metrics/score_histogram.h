#pragma once

#include <cstdint>
#include <vector>

#include "core/metrics/breakdown.h"

namespace edl {

/// Counts yes-or-no outcomes in fine bins of the log-odds that a model gave them, and derives
/// ROC, precision-recall and calibration curves of at most about a hundred points each.
class ScoreHistogram {
 public:
  /// `weight` is above 0.
  void add(double log_odds, bool came_true, double weight);

  [[nodiscard]] NumberRows<2> roc() const;  // (false positive rate, true positive rate)
  [[nodiscard]] NumberRows<3> precision_recall() const;  // (recall, precision, threshold)
  /// For each group of bins: (mean predicted probability, observed rate, share of total weight).
  [[nodiscard]] NumberRows<3> calibration() const;

 private:
  struct Bin {
    int64_t records = 0;
    double negative = 0;  // The total weight of the records whose outcome was no.
    double positive = 0;
    double expected_positive = 0;  // The sum of weight times probability.

    [[nodiscard]] double weight() const { return negative + positive; }
    void add(const Bin& other);
  };

  std::vector<Bin> bins_;  // By rising log-odds. Empty until the first record.
  Bin total_;
};

}  // namespace edl
