#pragma once

#include <cstdint>
#include <vector>

#include "core/metrics/breakdown.h"
#include "core/schema/schema.h"

namespace edl {

/// Keeps all of a regression's records up to a limit, and beyond it a uniform sample that depends
/// only on their positions.
class ResidualSample {
 public:
  static constexpr size_t most_records = 65536;

  /// Takes finite standardised values, and a weight above 0.
  void add(float prediction, float label, float weight);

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
