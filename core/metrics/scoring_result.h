// What an evaluation found: its metrics, and the details that a report shows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/metrics/breakdown.h"
#include "core/schema/hooks.h"

namespace edl {

/// The metrics of a slice (the records with one value of a column), or one column's permutation
/// importance: how much worse the metrics get when that column's values are shuffled.
struct Finding {
  enum class Kind : uint8_t { slice, importance };

  Kind kind = Kind::slice;
  std::string name;  // A slice's value, or the column that was shuffled.
  int64_t records = 0;
  MetricValues metrics;   // For importance: each metric's worsening, as a mean over the shuffles.
  MetricValues baseline;  // For a slice: what a constant predictor scores on it.
  double standard_deviation = 0;  // For importance: that of the loss's rise, over the shuffles.
};

struct ScoringResult {
  int64_t records = 0;
  MetricValues metrics;
  MetricValues baseline;  // What a constant predictor scores on the same records.
  std::vector<Finding> findings;
  std::vector<Breakdown> breakdowns;  // Per target: its confusion matrix, curves or residuals.
  std::vector<std::string> warnings;
};

}  // namespace edl
