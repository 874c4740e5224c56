// The metrics of a retrieval model, from the rank of each record's true item among all items. A
// group is the records of one query or user. Ties count as broken at random, so an item has a
// chance of being in the top K.
#include "core/metrics/retrieval.h"

#include <algorithm>
#include <cmath>

#include "core/base/mapped.h"

namespace edl {
namespace {

/// Computes recall@K: the mean over groups of the share of their distinct items that are in the top
/// K. Records must come ordered by group, and within a group by item.
class RecallSum {
 public:
  explicit RecallSum(int64_t k) : k_(k) {}

  void add(const RankedItem& ranked) {
    if (ranked.group != last_.group) end_group();
    if (items_ == 0 || ranked.item != last_.item) {
      found_ += std::exchange(best_chance_, 0);
      ++items_;
    }
    best_chance_ = std::max(best_chance_, ranked.chance_in_top(k_));
    last_ = ranked;
  }

  std::optional<double> finish() {
    end_group();
    return ratio_of(recalls_, groups_);
  }

 private:
  void end_group() {
    if (items_ == 0) return;
    recalls_ += (found_ + best_chance_) / items_;
    ++groups_;
    items_ = found_ = best_chance_ = 0;
  }

  int64_t k_;
  RankedItem last_;
  double best_chance_ = 0;  // The last item's best chance of being in the top K.
  double found_ = 0;        // The sum of those chances over the group's earlier items.
  double items_ = 0;        // The distinct items of the current group so far.
  double recalls_ = 0;      // The sum over the finished groups.
  double groups_ = 0;
};

}  // namespace

// Recall@K is the only retrieval metric that needs groups, so `needs_groups` identifies it.
Metric recall_at_metric(const Target& /*target*/, int64_t k) {
  return {.needs_groups = true, .top_k = k};
}

Metric hit_rate_metric(const Target& /*target*/, int64_t k) { return {.top_k = k}; }

// `above` counts the items that score higher than this one. `tied` counts those that score the
// same, including this one.
double RankedItem::chance_in_top(int64_t k) const {
  return std::clamp(static_cast<double>(k - above) / tied, 0.0, 1.0);
}

// `members_` are the metrics to compute.
RetrievalMetrics::RetrievalMetrics(const TargetMetrics& metrics, SortSpace& space)
    : members_(metrics.metrics()), by_group_(space), hits_(members_.size()) {
  for (const TargetMetrics::NamedMetric& named : members_) has_recall_ |= named.metric.needs_groups;
}

void RetrievalMetrics::add(const RankedItem& ranked, double loss, double weight) {
  if (weight <= 0) return;
  loss_ += weight * loss;
  weight_ += weight;
  for (size_t i = 0; i < members_.size(); ++i) {
    hits_[i] += weight * ranked.chance_in_top(members_[i].metric.top_k);
  }
  // Group 0 means none. `by_group_` sorts by group and item, on disk if need be.
  if (has_recall_ && ranked.group != 0) by_group_.add(ranked);
}

std::vector<std::optional<double>> RetrievalMetrics::recalls() {
  std::vector<RecallSum> sums = mapped(members_, [](const TargetMetrics::NamedMetric& named) {
    return RecallSum(named.metric.top_k);
  });
  by_group_.drain([&](const RankedItem& ranked) {
    for (RecallSum& sum : sums) sum.add(ranked);
  });
  return mapped(sums, [](RecallSum sum) { return sum.finish(); });
}

MetricValues RetrievalMetrics::finish() {
  const std::vector<std::optional<double>> recall_values = recalls();
  MetricValues values = {{"loss", ratio_of(loss_, weight_)}};
  for (size_t i = 0; const TargetMetrics::NamedMetric& named : members_) {
    values.emplace_back(named.name,
                        named.metric.needs_groups ? recall_values[i] : ratio_of(hits_[i], weight_));
    ++i;
  }
  if (std::isfinite(loss_)) return values;
  for (auto& [name, value] : values) value.reset();
  return values;
}

}  // namespace edl
