#pragma once

#include <cstdint>
#include <vector>

#include "core/metrics/breakdown.h"
#include "core/schema/schema.h"

namespace edl {

/// Collects a regression's predictions and labels for charts of its residuals. It keeps all records
/// up to `most_records`, and beyond that a uniform sample that depends only on their positions in
/// the order of `add` calls.
class ResidualSample {
 public:
  static constexpr size_t most_records = 65536;

  /// `prediction` and `label` must be finite and standardised, and `weight` must be above 0.
  void add(float prediction, float label, float weight);

  /// The data for the charts, in the label's original units.
  [[nodiscard]] Breakdown breakdown(const Target& target) const;

 private:
  struct Kept {
    uint64_t sample_key = 0;  // A random number that follows from the record's position.
    float prediction = 0;
    float label = 0;
    float weight = 0;
  };

  std::vector<Kept> kept_;  // Just the records whose `sample_key` is at most `highest_key_`.
  uint64_t highest_key_ = UINT64_MAX;
  uint64_t seen_ = 0;
};

}  // namespace edl
