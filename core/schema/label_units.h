// Converts a regression's labels and outputs back to the label's own units. Networks, messages
// between processes and metrics hold them standardised, where a float is precise enough. The
// label's own units need a double: floats near 1.7e9, such as Unix times, lie 128 apart.
// A `Target` describes one label that the model predicts.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/schema/schema.h"

namespace edl {

inline double in_label_units(const Target& target, float standardised) {
  return target.label_mean + (target.label_scale * standardised);
}

/// A regression's output in the label's own units, raised to the lower bound if there is one.
inline double as_prediction(const Target& target, float output) {
  const double value = in_label_units(target, output);
  return target.min_prediction ? std::max(value, *target.min_prediction) : value;
}

/// Outputs or labels as the plug-in API gives them: a regression's are in the label's own units.
inline std::vector<float> all_in_label_units(const Target& target, std::span<const float> values) {
  std::vector<float> floats(values.begin(), values.end());
  if (target.task != Task::regression) return floats;
  for (float& value : floats) value = static_cast<float>(in_label_units(target, value));
  return floats;
}

}  // namespace edl
