#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/tensor/float_maths.h"

namespace edl {

/// Σ e^(logit - offset), vectorised, since a record may have many thousands of classes.
inline double sum_of_exponentials(std::span<const float> logits, float offset) {
  std::array<float, 64> powers;
  double sum = 0;
  for (size_t first = 0; first < logits.size(); first += powers.size()) {
    const size_t count = std::min(powers.size(), logits.size() - first);
    const float* block = logits.data() + first;
#pragma omp simd
    for (size_t i = 0; i < count; ++i) powers[i] = float_maths::exp(block[i] - offset);
    for (size_t i = 0; i < count; ++i) sum += powers[i];
  }
  return sum;
}

}  // namespace edl
