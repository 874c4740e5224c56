// Calibration: the mean prediction divided by the mean label. Above 1, the model over-predicts.
#include "core/base/maths.h"
#include "core/metrics/metric.h"

namespace edl {

Metric calibration_metric(const Target& target) {
  // A regression's labels and outputs are standardised. The scale cancels in the ratio, so it is
  // enough to subtract `zero`, the standardised value of a label of 0.
  const double zero = zero_label(target);
  const bool has_logits = target.task == Task::binary;
  // Adds one minibatch, `scored`, to the weighted sums of the predictions and of the labels.
  const auto add = [zero, has_logits](const Scored& scored, std::span<double> sums) {
    for (int64_t index = 0; index < scored.records; ++index) {
      const ScoredRecord record(scored, index);
      const double output = record.outputs[0];
      sums[0] += record.weight * (has_logits ? 1 / (1 + maths::exp(-output)) : output - zero);
      sums[1] += record.weight * (record.label - zero);
    }
  };
  // The metric's value for a model that always predicts the mean label. `labels` gives each label
  // value's share of the records.
  const auto baseline = [zero](LabelShares labels) {
    return mean_label(labels) == zero ? std::nullopt : std::optional(1.0);
  };
  return {.better = Better::nearer_one,
          .sum_count = 2,
          .add = add,
          .finish = [](std::span<const double> sums) { return ratio_of(sums[0], sums[1]); },
          .constant_baseline = baseline};
}

}  // namespace edl
