// The exact areas under the ROC curve and under the curve of precision and recall.
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "core/metrics/metric.h"

namespace edl {
namespace {

/// Calls `visit(positives, negatives)` with the weights of the records of each score, in the order
/// of `comes_first`. False, with no call, if a score is NaN.
template <typename Order, typename Visit>
bool visit_ties(std::span<const float> scores, Order comes_first, const Visit& visit) {
  if (std::ranges::any_of(scores, [](float value) { return std::isnan(value); })) return false;
  std::vector<std::pair<float, float>> records(scores.size() / 2);  // Score and signed weight.
  for (size_t i = 0; i < records.size(); ++i) records[i] = {scores[2 * i], scores[2 * i + 1]};
  std::ranges::sort(records, comes_first);
  for (size_t i = 0; i < records.size();) {
    double positives = 0;
    double negatives = 0;
    for (const float score = records[i].first; i < records.size() && records[i].first == score;
         ++i) {
      const float weight = records[i].second;
      (weight > 0 ? positives : negatives) += std::abs(weight);
    }
    visit(positives, negatives);
  }
  return true;
}

/// The chance that a positive record outscores a negative one, with a tie counting half.
std::optional<double> area_under_curve(std::span<const float> scores) {
  double positives = 0;  // Each class's total weight among the records with lower scores.
  double negatives = 0;
  double wins = 0;
  const auto visit = [&](double tied_positives, double tied_negatives) {
    wins += tied_positives * (negatives + tied_negatives / 2);
    positives += tied_positives;
    negatives += tied_negatives;
  };
  if (!visit_ties(scores, std::less(), visit)) return std::nullopt;
  return ratio_of(wins, positives * negatives);
}

/// The mean, over the positive records, of the precision among all that score at least as high.
std::optional<double> average_precision(std::span<const float> scores) {
  double positives = 0;  // Each class's total weight among the records with this score or more.
  double negatives = 0;
  double precisions = 0;
  const auto visit = [&](double tied_positives, double tied_negatives) {
    positives += tied_positives;
    negatives += tied_negatives;
    precisions += tied_positives * positives / (positives + negatives);
  };
  if (!visit_ties(scores, std::greater(), visit)) return std::nullopt;
  return ratio_of(precisions, positives);
}

}  // namespace

void keep_scores(const Scored& scored, std::vector<float>& scores) {
  for (int64_t index = 0; index < scored.records; ++index) {
    const ScoredRecord record(scored, index);
    if (record.weight == 0) continue;
    scores.push_back(record.outputs[0]);
    scores.push_back(static_cast<float>(record.true_class() == 1 ? record.weight : -record.weight));
  }
}

Metric auc_metric(const Target& /*target*/) { return {.rank = area_under_curve}; }

Metric pr_auc_metric(const Target& /*target*/) { return {.rank = average_precision}; }

}  // namespace edl
