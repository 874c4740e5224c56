// The built-in metrics, and what they share. Each is a function here and a row in metric_set.cpp.
// A classifier's metrics get logits as `Scored::outputs`, since rounded probabilities tie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/error.h"
#include "core/schema/hooks.h"
#include "core/schema/schema.h"

namespace edl {

/// A metric is computed from running sums (`summed`) or, like AUC, from all scores (`rank`).
struct Metric {
  SummedMetric summed;
  /// `scores` has a pair for each record: its logit, and its weight, negated if it is a negative.
  std::optional<double> (*rank)(std::span<const float> scores) = nullptr;
};

struct ScoredRecord {
  std::span<const float> outputs;
  float label = 0;
  double weight = 1;

  ScoredRecord(const Scored& scored, int64_t index)
      : outputs(scored.outputs.subspan(index * scored.width, scored.width)),
        label(scored.labels[index]),
        weight(scored.weights.empty() ? 1 : scored.weights[index]) {}

  [[nodiscard]] bool is_binary() const { return outputs.size() == 1; }

  [[nodiscard]] size_t true_class() const {
    EDL_ASSERT(label >= 0 && label < static_cast<float>(is_binary() ? 2 : outputs.size()));
    return static_cast<size_t>(label);
  }
};

/// Takes a binary task's one probability, or one per class. A tie goes to the earlier class.
size_t predicted_class(std::span<const float> probabilities, double threshold);
/// Takes a binary task's one logit, or one per class. A tie goes to the earlier class.
size_t likeliest_class(std::span<const float> logits, float threshold_logit = 0);
/// The logit above which a binary task predicts the positive class.
float threshold_logit(const Target& target);

/// Undefined when `whole` is zero.
inline std::optional<double> ratio_of(double part, double whole) {
  return whole == 0 ? std::nullopt : std::optional(part / whole);
}

/// The weighted mean of `value(record)`.
template <typename Value>
Metric mean_metric(bool higher_is_better, Value value) {
  const auto add = [value](const Scored& scored, std::span<double> sums) {
    for (int64_t index = 0; index < scored.records; ++index) {
      const ScoredRecord record(scored, index);
      sums[0] += record.weight * value(record);
      sums[1] += record.weight;
    }
  };
  const auto finish = [](std::span<const double> sums) { return ratio_of(sums[0], sums[1]); };
  return {.summed = {
              .sum_count = 2, .higher_is_better = higher_is_better, .add = add, .finish = finish}};
}

/// Appends two floats for each record of a binary task with a weight above 0: its logit, and
/// its weight, negated for the negative class.
void keep_scores(const Scored& scored, std::vector<float>& scores);

Metric accuracy_metric(const Target& target);
Metric top_k_metric(int64_t k);
Metric auc_metric(const Target& target);
Metric pr_auc_metric(const Target& target);
Metric log_loss_metric(const Target& target);
Metric precision_metric(const Target& target);
Metric recall_metric(const Target& target);
Metric f1_metric(const Target& target);
Metric rmse_metric(const Target& target);
Metric mae_metric(const Target& target);
Metric r2_metric(const Target& target);

}  // namespace edl
