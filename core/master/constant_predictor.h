// The score to beat: that of a predictor which ignores its inputs. It answers with the evaluated
// records' own mean label or shares of classes.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/job/plan.h"
#include "core/metrics/metric.h"

namespace edl {

/// Gives every record the same prediction of one of the plan's targets.
class ConstantPredictor {
 public:
  ConstantPredictor(const Plan& plan, size_t target)
      : plan_(plan), index_(target), target_(plan.features.schema().targets[target]) {}

  /// False when these are not labels and weights of the target. `weights` may be empty.
  [[nodiscard]] bool add(std::span<const float> labels, std::span<const float> weights);

  /// By rising label. Empty when no record has any weight, or a label is not finite.
  [[nodiscard]] std::vector<LabelShare> label_shares() const;
  /// Its mean loss on these labels, of which there is at least one.
  [[nodiscard]] double loss(std::vector<LabelShare> labels) const;

 private:
  /// The records of one class, or those whose labels agree in about four digits.
  struct Bin {
    double weight = 0;
    double weighted_labels = 0;
  };

  const Plan& plan_;
  size_t index_;
  const Target& target_;
  float origin_ = 0;  // The first label. Bins are finest around it.
  std::unordered_map<uint32_t, Bin> bins_;
};

}  // namespace edl
