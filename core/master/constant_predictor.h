// The score to beat: that of a predictor which ignores its inputs. It answers with the evaluated
// records' own mean label or shares of classes.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>

#include "core/job/plan.h"

namespace edl {

class ConstantPredictor {
 public:
  explicit ConstantPredictor(const Plan& plan)
      : plan_(plan), target_(plan.features.schema().targets.front()) {}

  /// False when these are not labels and weights of the plan's task. `weights` may be empty.
  [[nodiscard]] bool add(std::span<const float> labels, std::span<const float> weights);

  /// The loss and the plan's built-in metrics. Empty when no record has any weight.
  [[nodiscard]] MetricValues scores() const;

 private:
  /// The records of one class, or those whose labels agree in about four digits.
  struct Bin {
    double weight = 0;
    double weighted_labels = 0;
  };

  const Plan& plan_;
  const Target& target_;
  float origin_ = 0;  // The first label. Bins are finest around it.
  std::unordered_map<uint32_t, Bin> bins_;
};

}  // namespace edl
