// The metrics of a retrieval model. Each record pairs a query with its relevant item, and the
// metrics are computed from that item's rank among all items.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "core/metrics/external_sort.h"
#include "core/metrics/target_metrics.h"

namespace edl {

/// The rank of a record's relevant item, when all items are ordered by score for its query.
struct RankedItem {
  uint64_t group = 0;  // The record's `data.group` value, such as a user, or 0 for none.
  uint64_t item = 0;
  uint32_t above = 0;  // How many items score higher.
  uint32_t tied = 0;   // How many items score the same, this item included.

  /// The chance that the item is among the first `k`, when ties are broken at random.
  [[nodiscard]] double chance_in_top(int64_t k) const;

  auto operator<=>(const RankedItem&) const = default;
};

/// Adds up the metrics in bounded memory. The same records in the same order give the same bits.
class RetrievalMetrics {
 public:
  /// `metrics` lists what to compute, and `space` is the memory and scratch file for sorting the
  /// records by group. Both must outlive this object.
  RetrievalMetrics(const TargetMetrics& metrics, SortSpace& space);

  void add(const RankedItem& ranked, double loss, double weight);
  /// Returns the mean loss, then the other metrics. If any loss was not finite, all are undefined.
  [[nodiscard]] MetricValues finish();

 private:
  /// Recall@K for each metric: the share of a group's distinct relevant items that rank in the top
  /// K, averaged over the groups.
  std::vector<std::optional<double>> recalls();

  const std::vector<TargetMetrics::NamedMetric>& members_;  // The metrics to compute.
  bool has_recall_ = false;
  ExternalSort<RankedItem> by_group_;
  std::vector<double> hits_;  // Per metric: the top-K hits, summed with the records' weights.
  double loss_ = 0;
  double weight_ = 0;
};

}  // namespace edl
