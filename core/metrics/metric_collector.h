// Adds up the workers' evaluation results for one target (a label that the model predicts), and
// computes its metrics in bounded memory.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "core/metrics/external_sort.h"
#include "core/metrics/target_metrics.h"

namespace edl {

/// The results for one minibatch, without the records whose label for the target is missing.
struct MetricPart {
  std::span<const double> sums;  // The sums over records that the loss and the metrics need.
  std::span<const float> labels;
  std::span<const float> weights;    // Empty when every weight is 1.
  std::span<const float> scores;     // The logits, if a metric ranks them.
  std::span<const uint64_t> groups;  // If a metric ranks within groups. 0 is no group.
};

/// The same MetricParts in the same order give bit-identical metrics, however little memory there
/// is for sorting the scores.
class MetricCollector {
 public:
  /// `space` is the memory and scratch file for sorting. The arguments must outlive the collector.
  MetricCollector(const TargetMetrics& metrics, SortSpace& space);

  /// False, with nothing changed, when the arrays in `part` have the wrong sizes for the metrics.
  [[nodiscard]] bool add(const MetricPart& part);

  /// The mean loss is the first of these sums divided by the second.
  [[nodiscard]] double weighted_loss() const { return sums_[TargetMetrics::weighted_loss]; }
  [[nodiscard]] double loss_weight() const { return sums_[TargetMetrics::loss_weight]; }

  /// Call this once. Gives each metric's value for the model, and for a constant predictor, which
  /// needs `labels`: the weighted share of the records with each label value. The model's value is
  /// unset without records, after a NaN output, and when it is not finite.
  [[nodiscard]] std::vector<MetricValue> finish(LabelShares labels);

 private:
  /// A binary task's record, in 8 bytes. Higher scores come first.
  struct BinaryScore {
    float score = 0;
    float signed_weight = 0;  // Negated for the negative class.

    [[nodiscard]] static uint64_t group() { return 0; }
    void add_to(Ranking& ranking) const;
    bool operator<(const BinaryScore& other) const {
      return score != other.score ? score > other.score : signed_weight < other.signed_weight;
    }
  };

  /// A record of a group, such as a query, in 20 bytes. Within a group, higher scores come first.
  struct GroupedScore {
    std::array<uint32_t, 2> group_halves{};  // One 64-bit member would add padding.
    float score = 0;
    float label = 0;
    float weight = 0;

    [[nodiscard]] uint64_t group() const { return std::bit_cast<uint64_t>(group_halves); }
    void add_to(Ranking& ranking) const { ranking.add(label, weight); }
    bool operator<(const GroupedScore& other) const {
      if (group() != other.group()) return group() < other.group();
      if (score != other.score) return score > other.score;
      return std::tie(label, weight) < std::tie(other.label, other.weight);
    }
  };

  void keep_scores(const MetricPart& part);

  const TargetMetrics& metrics_;
  std::vector<double> sums_;
  bool has_records_ = false;
  // Each sort exists only if a metric needs it.
  std::optional<ExternalSort<BinaryScore>> all_scores_;
  std::optional<ExternalSort<GroupedScore>> grouped_scores_;
};

}  // namespace edl
