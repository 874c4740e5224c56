// core/metrics: metrics over a model's outputs, one file each. They are arithmetic on the schema's
// types, and touch no file.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/metrics/metric.h"
#include "core/schema/hooks.h"
#include "core/schema/schema.h"

namespace edl {

/// What is kept of the records scored so far. Merging states in a fixed order gives fixed bits.
struct MetricState {
  int64_t records = 0;
  std::vector<double> sums;
  std::vector<float> scores;  // For AUC and the like: a logit and a signed weight per record.
};

/// The metrics of one job: `loss`, and then those named, or else the task's usual ones.
class MetricSet {
 public:
  /// Throws a UserError for a name that is unknown or does not suit the task.
  MetricSet(const std::vector<std::string>& names, const Schema& schema, const Hooks& hooks);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool higher_is_better(std::string_view name) const;

  [[nodiscard]] MetricState empty_state() const;
  /// `logits` are the outputs before the softmax or sigmoid, and `loss` is the weighted mean over
  /// the records. For a regression, `scored` holds standardised outputs and labels.
  void add(const Scored& scored, std::span<const float> logits, double loss,
           MetricState& metric_state) const;
  /// False, with nothing changed, when `part` is not a state of this set.
  [[nodiscard]] bool merge(const MetricState& part, MetricState& total) const;
  /// A metric is undefined without records, after an output that is NaN, and when not finite.
  [[nodiscard]] MetricValues finish(const MetricState& metric_state) const;

 private:
  struct Member {
    std::string name;
    Metric metric;
    size_t first_sum = 0;
    bool from_plugin = false;  // A plug-in's metric gets probabilities, and the others logits.
  };

  void include(std::string name, Metric metric, bool from_plugin);
  [[nodiscard]] const Member* find(std::string_view name) const;

  std::vector<Member> members_;       // Without the loss.
  std::vector<float> class_weights_;  // They weigh the loss alone.
  size_t sum_count_ = 0;
  bool keeps_scores_ = false;
};

}  // namespace edl
