// The metrics of one target (a label that the model predicts), and the partial sums that a worker
// computes for them. The sums for the loss and the count of NaNs come first, then each metric's.
#include "core/metrics/target_metrics.h"

#include <algorithm>
#include <cmath>

namespace edl {

void TargetMetrics::include(const std::string& name, Metric metric) {
  const std::string qualified = target_.qualified(name);  // Such as `click.auc`.
  if (std::ranges::count(metrics_, qualified, &NamedMetric::name) > 0) return;
  // A metric with `make_ranking` needs the records sorted by score: all of them, or those of each
  // group.
  if (metric.make_ranking) (metric.needs_groups ? ranks_groups_ : ranks_all_) = true;
  const size_t first_sum = std::exchange(sum_count_, sum_count_ + metric.sum_count);
  metrics_.push_back({.name = qualified, .metric = std::move(metric), .first_sum = first_sum});
}

// `scored` is one minibatch's labels and outputs (probabilities, for a classifier).
std::vector<double> TargetMetrics::sums_of(const Scored& scored, std::span<const float> logits,
                                           double loss) const {
  std::vector<double> sums(sum_count_);
  if (scored.records == 0) return sums;

  const std::vector<float>& class_weights = target_.class_weights;
  for (int64_t index = 0; index < scored.records; ++index) {
    double weight = scored.weights.empty() ? 1 : scored.weights[index];
    if (!class_weights.empty()) weight *= class_weights[ScoredRecord(scored, index).true_class()];
    sums[loss_weight] += weight;
  }
  if (sums[loss_weight] > 0) sums[weighted_loss] = loss * sums[loss_weight];
  for (const float output : scored.outputs) sums[nan_outputs] += std::isnan(output) ? 1 : 0;

  Scored with_logits = scored;
  with_logits.outputs = logits;
  for (const auto& [name, metric, first_sum] : metrics_) {
    if (!metric.add) continue;  // A metric without sums has no function to add a minibatch to them.
    // A plug-in's metric expects probabilities, and a built-in one expects logits.
    metric.add(metric.from_plugin ? scored : with_logits,
               std::span(sums).subspan(first_sum, metric.sum_count));
  }
  return sums;
}

}  // namespace edl
