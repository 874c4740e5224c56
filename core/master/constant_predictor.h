// The baseline for a model's scores: a predictor that ignores its inputs. It predicts the mean
// label, or the class frequencies, of the records being evaluated.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/job/plan.h"
#include "core/metrics/metric.h"

namespace edl {

/// Gives every record the same prediction for one of the job's targets (labels to predict).
class ConstantPredictor {
 public:
  ConstantPredictor(const Plan& plan, size_t target)
      : plan_(plan), target_index_(target), target_(plan.features.schema().targets[target]) {}

  /// Adds records. `weights` may be empty. Returns false if it has another length than `labels`,
  /// or if the target has classes and a label is none of them.
  [[nodiscard]] bool add(std::span<const float> labels, std::span<const float> weights);

  /// Each label's share of the total weight, in rising order of label. Empty if no record has any
  /// weight, or a label is not finite.
  [[nodiscard]] std::vector<LabelShare> label_shares() const;
  /// The constant prediction's mean loss on `labels`, which must not be empty.
  [[nodiscard]] double loss(std::vector<LabelShare> labels) const;

 private:
  /// The records of one class or, in a regression, those with nearly equal labels: their
  /// differences from `origin_` agree in about four digits.
  struct Bin {
    double weight = 0;
    double weighted_labels = 0;
  };

  const Plan& plan_;
  size_t target_index_;  // The index of `target_` among the job's targets.
  const Target& target_;
  float origin_ = 0;  // The first label. Bins are finest around it.
  std::unordered_map<uint32_t, Bin> bins_;
};

}  // namespace edl
