#pragma once

#include <algorithm>
#include <cmath>

#include "core/schema/schema.h"

namespace edl {

/// What a label counts for in its target's loss: its class's weight, or 0 if it is missing.
inline float label_weight(const Target& target, float label) {
  if (std::isnan(label)) return 0;
  const std::vector<float>& weights = target.class_weights;
  if (weights.empty()) return 1;
  // A transform may have smoothed the labels.
  return weights[std::clamp<int64_t>(std::lround(label), 0, std::ssize(weights) - 1)];
}

}  // namespace edl
