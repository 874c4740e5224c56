#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/metrics/metric.h"

namespace edl {

/// The metrics of one target (a label that the model predicts), and the partial sums that a worker
/// computes for them.
class TargetMetrics {
 public:
  /// The indexes of the sums that precede the metrics' sums; `common_sums` is their count.
  /// `loss_weight` is the sum over the records of record weight × class weight.
  enum CommonSum : uint8_t { weighted_loss, loss_weight, nan_outputs, common_sums };

  struct NamedMetric {
    std::string name;  // Prefixed with the target's name, if it has one: `click.auc`.
    Metric metric;
    size_t first_sum = 0;  // The index at which the metric's own sums begin.
  };

  explicit TargetMetrics(Target target) : target_(std::move(target)) {}

  /// Adds a metric, unless the target already has one of that name.
  void include(const std::string& name, Metric metric);

  [[nodiscard]] const Target& target() const { return target_; }
  /// The target's metrics, which do not include the loss.
  [[nodiscard]] const std::vector<NamedMetric>& metrics() const { return metrics_; }
  [[nodiscard]] size_t sum_count() const { return sum_count_; }
  /// Whether some metric needs all records sorted by score, as AUC does, and whether some metric
  /// needs them sorted within each group (the records that share a value of `data.group`).
  [[nodiscard]] bool needs_global_ranking() const { return ranks_all_; }
  [[nodiscard]] bool needs_ranking_per_group() const { return ranks_groups_; }

  /// `logits` are the outputs before the softmax or sigmoid, and `loss` is the weighted mean over
  /// the records. `scored` holds one minibatch's outputs and labels, both standardised in a
  /// regression.
  [[nodiscard]] std::vector<double> sums_of(const Scored& scored, std::span<const float> logits,
                                            double loss) const;

 private:
  Target target_;
  std::vector<NamedMetric> metrics_;
  size_t sum_count_ = common_sums;
  bool ranks_all_ = false;
  bool ranks_groups_ = false;
};

}  // namespace edl
