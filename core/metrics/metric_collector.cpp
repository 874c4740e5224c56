// Adds up the workers' evaluation results, one MetricPart per minibatch, and computes the metrics
// of one target (one thing that the model predicts). A Ranking computes a metric, such as AUC,
// that needs the records sorted by score.
#include "core/metrics/metric_collector.h"

#include <cmath>
#include <memory>

namespace edl {
namespace {

/// Feeds the sorted records to each ranking, and tells it where each run of equal scores ends, and
/// where each group (the records that share a value in the job's `data.group` column) ends.
template <typename Score>
void rank_records(ExternalSort<Score>& sorted, const std::vector<Ranking*>& rankings) {
  const auto end_tie = [&](bool ends_group) {
    for (Ranking* ranking : rankings) {
      ranking->end_tie();
      if (ends_group) ranking->end_group();
    }
  };
  std::optional<Score> last;
  sorted.drain([&](const Score& record) {
    const bool ends_group = last && last->group() != record.group();
    if (ends_group || (last && last->score != record.score)) end_tie(ends_group);
    for (Ranking* ranking : rankings) record.add_to(*ranking);
    last = record;
  });
  if (last) end_tie(/*ends_group=*/true);
}

void drop_unless_finite(std::optional<double>& value) {
  if (value && !std::isfinite(*value)) value.reset();
}

}  // namespace

void MetricCollector::BinaryScore::add_to(Ranking& ranking) const {
  ranking.add(signed_weight > 0 ? 1 : 0, std::abs(signed_weight));
}

MetricCollector::MetricCollector(const TargetMetrics& metrics, SortSpace& space)
    : metrics_(metrics), sums_(metrics.sum_count()) {
  if (metrics.needs_global_ranking()) all_scores_.emplace(space);
  if (metrics.needs_ranking_per_group()) grouped_scores_.emplace(space);
}

// False, with nothing changed, if the arrays in `part` have the wrong sizes.
bool MetricCollector::add(const MetricPart& part) {
  const size_t records = part.labels.size();
  if (part.sums.size() != sums_.size() ||
      part.scores.size() != (all_scores_ || grouped_scores_ ? records : 0) ||
      part.groups.size() != (grouped_scores_ ? records : 0) ||
      (!part.weights.empty() && part.weights.size() != records)) {
    return false;
  }
  has_records_ |= records > 0;
  for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += part.sums[i];
  keep_scores(part);
  return true;
}

void MetricCollector::keep_scores(const MetricPart& part) {
  for (size_t i = 0; i < part.scores.size(); ++i) {
    const float weight = part.weights.empty() ? 1 : part.weights[i];
    const float label = part.labels[i];
    float score = part.scores[i];
    // A NaN score cannot be sorted, and makes the model's metrics undefined. The record is kept for
    // the metrics of the baseline, a constant predictor, which need no score.
    if (std::isnan(score)) {
      ++sums_[TargetMetrics::nan_outputs];
      score = 0;
    }
    if (!(weight > 0) || std::isnan(label)) continue;
    if (all_scores_)
      all_scores_->add({.score = score, .signed_weight = label == 1 ? weight : -weight});
    if (!grouped_scores_ || part.groups[i] == 0) continue;  // 0 is no group.
    grouped_scores_->add({.group_halves = std::bit_cast<std::array<uint32_t, 2>>(part.groups[i]),
                          .score = score,
                          .label = label,
                          .weight = weight});
  }
}

// Each metric's value for the model and for a constant predictor. `labels` has, for each value of
// the target's label, its share of the records' total weight.
std::vector<MetricValue> MetricCollector::finish(LabelShares labels) {
  const std::vector<TargetMetrics::NamedMetric>& named = metrics_.metrics();
  std::vector<std::unique_ptr<Ranking>> rankings(named.size());
  std::vector<Ranking*> over_all_data;
  std::vector<Ranking*> within_groups;
  for (size_t i = 0; i < named.size(); ++i) {
    if (!named[i].metric.make_ranking) continue;
    rankings[i] = named[i].metric.make_ranking();
    (named[i].metric.needs_groups ? within_groups : over_all_data).push_back(rankings[i].get());
  }
  if (all_scores_) rank_records(*all_scores_, over_all_data);
  if (grouped_scores_) rank_records(*grouped_scores_, within_groups);

  const bool is_defined = has_records_ && sums_[TargetMetrics::nan_outputs] == 0;
  std::vector<MetricValue> values(named.size());
  for (size_t i = 0; i < named.size(); ++i) {
    const auto& [name, metric, first_sum] = named[i];
    MetricValue& value = values[i];
    if (rankings[i]) value = rankings[i]->value();
    if (!is_defined) {
      value.model.reset();
    } else if (metric.finish) {
      value.model = metric.finish(std::span(sums_).subspan(first_sum, metric.sum_count));
    }
    if (metric.constant_baseline && !labels.empty())
      value.constant = metric.constant_baseline(labels);
    drop_unless_finite(value.model);
    drop_unless_finite(value.constant);
  }
  return values;
}

}  // namespace edl
