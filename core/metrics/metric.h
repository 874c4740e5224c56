// The built-in metrics, and what they share. metric_kinds.cpp gives each its name in job files.
// A `Scored` is one minibatch's outputs and labels. A classifier's metrics get logits as the
// outputs, since probabilities can round to ties. A `Target` describes what the model predicts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "core/base/error.h"
#include "core/metrics/metric_set.h"

namespace edl {

/// A label value, and the weighted share of the records that have it.
struct LabelShare {
  double label = 0;
  double share = 0;
};

using LabelShares = std::span<const LabelShare>;

/// A metric's value for the model, and for a predictor that ignores its inputs.
struct MetricValue {
  std::optional<double> model;
  std::optional<double> constant;
};

/// Computes a metric in bounded memory from all the records, which arrive by descending score. A
/// group is the records that share a value in the job's `data.group` column. A metric that needs
/// groups gets the records group after group, and any other metric gets them all as one group.
class Ranking {
 public:
  virtual ~Ranking() = default;

  /// `weight` is above 0.
  virtual void add(float label, double weight) = 0;
  /// Ends a tie: the records added since the last `end_tie` have equal scores.
  virtual void end_tie() = 0;
  virtual void end_group() {}
  [[nodiscard]] virtual MetricValue value() const = 0;
};

/// A metric is computed from running sums (`add` and `finish`), or like AUC from all scores in
/// order (`make_ranking`).
struct Metric {
  Better better = Better::higher;

  size_t sum_count = 0;
  std::function<void(const Scored&, std::span<double> sums)> add;
  std::function<std::optional<double>(std::span<const double> sums)> finish;
  /// The metric's value for a predictor that always gives the mean label, or the classes' shares.
  std::function<std::optional<double>(LabelShares)> constant_baseline;
  bool from_plugin = false;  // If true, `add` gets probabilities, and `constant_baseline` is unset.

  std::function<std::unique_ptr<Ranking>()> make_ranking;
  bool needs_groups = false;
  int64_t top_k = 0;  // The k of a retrieval metric such as recall@k, else 0.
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

/// The value that a regression label of 0 has after standardisation, or 0 for a classifier. It is
/// rounded to a float as labels are, so it equals such a standardised label exactly.
inline double zero_label(const Target& target) {
  if (target.task != Task::regression) return 0;
  return static_cast<float>(-target.label_mean / target.label_scale);
}

double mean_label(LabelShares labels);
/// The log loss of predicting the classes' shares.
double class_entropy(LabelShares labels);

/// Returns nothing when `whole` is zero.
inline std::optional<double> ratio_of(double part, double whole) {
  return whole == 0 ? std::nullopt : std::optional(part / whole);
}

/// The weighted mean of `value(record)`.
template <typename Value, typename Baseline>
Metric mean_metric(Better better, Value value, Baseline constant_baseline) {
  const auto add = [value](const Scored& scored, std::span<double> sums) {
    for (int64_t index = 0; index < scored.records; ++index) {
      const ScoredRecord record(scored, index);
      sums[0] += record.weight * value(record);
      sums[1] += record.weight;
    }
  };
  const auto finish = [](std::span<const double> sums) { return ratio_of(sums[0], sums[1]); };
  return {.better = better,
          .sum_count = 2,
          .add = add,
          .finish = finish,
          .constant_baseline = constant_baseline};
}

Metric accuracy_metric(const Target& target);
Metric top_k_metric(const Target& target, int64_t k);
Metric auc_metric(const Target& target);
Metric pr_auc_metric(const Target& target);
Metric gauc_metric(const Target& target);  // A mean of the groups' own AUCs.
Metric ndcg_metric(const Target& target, int64_t k);
Metric recall_at_metric(const Target& target, int64_t k);
Metric hit_rate_metric(const Target& target, int64_t k);
Metric log_loss_metric(const Target& target);
Metric normalized_entropy_metric(const Target& target);
Metric calibration_metric(const Target& target);
Metric precision_metric(const Target& target);
Metric recall_metric(const Target& target);
Metric f1_metric(const Target& target);
Metric rmse_metric(const Target& target);
Metric mae_metric(const Target& target);
Metric r2_metric(const Target& target);

}  // namespace edl
