#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/schema/hooks.h"

namespace edl {

struct ScoringResult {
  int64_t records = 0;
  MetricValues metrics;
  std::vector<std::vector<double>> confusion;  // `Breakdown` describes `confusion` and `roc`.
  std::vector<std::array<double, 2>> roc;
  std::vector<std::string> warnings;
};

}  // namespace edl
