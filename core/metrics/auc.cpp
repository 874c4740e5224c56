// The exact area under the ROC curve: the chance that a positive record outscores a negative one,
// with a tie counting half.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/metrics/metric.h"

namespace edl {
namespace {

std::optional<double> area_under_curve(std::span<const float> scores) {
  if (std::ranges::any_of(scores, [](float value) { return std::isnan(value); })) {
    return std::nullopt;
  }
  std::vector<std::pair<float, float>> records(scores.size() / 2);  // Score and signed weight.
  for (size_t i = 0; i < records.size(); ++i) records[i] = {scores[2 * i], scores[2 * i + 1]};
  std::ranges::sort(records);

  double positives = 0;  // Each class's total weight among the records with lower scores.
  double negatives = 0;
  double wins = 0;
  for (size_t i = 0; i < records.size();) {
    double tied_positives = 0;
    double tied_negatives = 0;
    for (const float score = records[i].first; i < records.size() && records[i].first == score;
         ++i) {
      const float weight = records[i].second;
      (weight > 0 ? tied_positives : tied_negatives) += std::abs(weight);
    }
    wins += tied_positives * (negatives + tied_negatives / 2);
    positives += tied_positives;
    negatives += tied_negatives;
  }
  return ratio_of(wins, positives * negatives);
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

Metric auc_metric(const Schema& /*schema*/) { return {.rank = area_under_curve}; }

}  // namespace edl
