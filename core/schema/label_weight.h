#pragma once

#include <algorithm>
#include <cmath>

#include "core/schema/schema.h"

namespace edl {

/// A label's weight in its target's loss: the weight of its class, or 0 if the label is missing.
inline float label_weight(const Target& target, float label) {
  if (std::isnan(label)) return 0;
  const std::vector<float>& weights = target.class_weights;
  if (weights.empty()) return 1;
  // The job's `data.transform` may have smoothed the label, so the nearest class counts.
  return weights[std::clamp<int64_t>(std::lround(label), 0, std::ssize(weights) - 1)];
}

}  // namespace edl
