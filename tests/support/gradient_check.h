#pragma once

#include <doctest/doctest.h>

#include "tests/support/model_harness.h"

namespace edl::test {

/// Compares a derivative with the central difference. Where the two one-sided differences disagree,
/// a kink lies within the step, and the derivative need only lie between them.
inline bool matches_difference(ModelHarness& harness, float& value, float derivative, float step) {
  const float middle = value;
  const double loss = harness.train();
  value = middle + step;
  const double rising = (harness.train() - loss) / step;
  value = middle - step;
  const double falling = (loss - harness.train()) / step;
  value = middle;
  const double central = (rising + falling) / 2;
  return std::abs(derivative - central) <=
         2e-4 + (2e-3 * std::abs(central)) + (std::abs(rising - falling) / 2);
}

/// Checks a sample at two step sizes: a long step may cross kinks, and a short one loses precision.
inline void check_differences(ModelHarness& harness, std::span<float> values,
                              std::vector<float> gradient) {
  for (size_t i = 0; i < values.size(); i += 1 + (values.size() / 24)) {
    const bool matches = matches_difference(harness, values[i], gradient[i], 4e-3F) ||
                         matches_difference(harness, values[i], gradient[i], 1e-3F);
    CHECK_MESSAGE(matches, "element ", i);
  }
}

/// Checks the gradients of the harness's tensors and rows against numerical differences.
inline void check_gradients(ModelHarness& harness) {
  for (const TensorSpec& tensor : harness.model.layout().tensors) {
    if (tensor.momentum) continue;
    INFO(tensor.name);
    harness.train();
    const std::span<float> gradient = harness.part(harness.gradients, tensor.name);
    check_differences(harness, harness.part(harness.weights, tensor.name),
                      {gradient.begin(), gradient.end()});
  }
  harness.train();
  check_differences(harness, harness.rows, harness.row_gradients);
}

}  // namespace edl::test
