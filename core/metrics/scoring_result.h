// What an evaluation found: its metrics, and the details that a report shows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/metrics/breakdown.h"
#include "core/schema/hooks.h"

namespace edl {

/// The metrics of a slice (the records with one value of a column), or one column's importance.
struct Finding {
  enum class Kind : uint8_t { slice, importance };

  Kind kind = Kind::slice;
  std::string name;  // A slice's value, or the column that was shuffled.
  int64_t records = 0;
  MetricValues metrics;   // For importance: how much worse each gets, as a mean over the shuffles.
  MetricValues baseline;  // For a slice: what a constant predictor scores on it.
  double deviation = 0;   // For importance: the standard deviation of the loss's rise.
};

struct ScoringResult {
  int64_t records = 0;
  MetricValues metrics;
  MetricValues baseline;  // What a constant predictor scores on the same records.
  std::vector<Finding> findings;
  std::vector<Breakdown> breakdowns;  // One for each target.
  std::vector<std::string> warnings;
};

}  // namespace edl
