// The metrics of a retrieval model, from where each record's own item stands among all items.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "core/metrics/external_sort.h"
#include "core/metrics/target_metrics.h"

namespace edl {

/// A record's own item, when all items are ordered by their scores for its query.
struct RankedItem {
  uint64_t group = 0;  // 0 if the record has none.
  uint64_t item = 0;
  uint32_t above = 0;  // The items that score higher.
  uint32_t tied = 0;   // The items that score the same, itself included.

  /// The chance that the item is among the first `k`, when ties are broken at random.
  [[nodiscard]] double chance_in_top(int64_t k) const;

  auto operator<=>(const RankedItem&) const = default;
};

/// Adds up the metrics in bounded memory. The same records in the same order give the same bits.
class RetrievalMetrics {
 public:
  /// Both arguments must outlive this object.
  RetrievalMetrics(const TargetMetrics& metrics, SortSpace& space);

  void add(const RankedItem& ranked, double loss, double weight);
  /// `loss`, and then the target's metrics. A score that is not finite leaves all undefined.
  [[nodiscard]] MetricValues finish();

 private:
  /// Per metric: the mean over the groups of the share of their distinct items that are found.
  std::vector<std::optional<double>> recalls();

  const std::vector<TargetMetrics::Member>& members_;
  bool has_recall_ = false;
  ExternalSort<RankedItem> by_group_;
  std::vector<double> hits_;  // Per metric, weighted by record like the two sums below.
  double loss_ = 0;
  double weight_ = 0;
};

}  // namespace edl
