#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/schema/hooks.h"

namespace edl {

/// The end of one evaluation or prediction.
struct ScoringResult {
  int64_t records = 0;
  MetricValues metrics;
  std::vector<std::vector<double>> confusion;  // These two as `Breakdown` gives them.
  std::vector<std::array<double, 2>> roc;
  std::vector<std::string> warnings;
};

}  // namespace edl
