// Accuracy and top-k accuracy: how often the true class scores highest, or among the k highest.
#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "core/base/mapped.h"
#include "core/base/maths.h"
#include "core/metrics/metric.h"

namespace edl {
namespace {

/// How many classes score above the true class. A tie goes to the class with the lower index.
int64_t classes_ahead(const ScoredRecord& record) {
  const size_t truth = record.true_class();
  const float own = record.outputs[truth];
  int64_t ahead = 0;
  for (size_t other = 0; other < record.outputs.size(); ++other) {
    const float theirs = record.outputs[other];
    ahead += theirs > own || (theirs == own && other < truth) ? 1 : 0;
  }
  return ahead;
}

/// The share of the records in the `k` commonest classes: a constant predictor's top-k accuracy.
double commonest_share(LabelShares labels, int64_t k) {
  std::vector<double> shares = mapped(labels, &LabelShare::share);
  if (std::ssize(shares) <= k) return 1;
  std::ranges::sort(shares, std::greater());
  return std::accumulate(shares.begin(), shares.begin() + k, 0.0);
}

}  // namespace

// A binary task has a single output, which is compared with its decision threshold.
size_t predicted_class(std::span<const float> probabilities, double threshold) {
  if (probabilities.size() == 1) return probabilities[0] > static_cast<float>(threshold) ? 1 : 0;
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

size_t likeliest_class(std::span<const float> logits, float threshold_logit) {
  if (logits.size() == 1) return logits[0] > threshold_logit ? 1 : 0;
  return std::ranges::max_element(logits) - logits.begin();
}

float threshold_logit(const Target& target) {
  return static_cast<float>(maths::log(target.threshold / (1 - target.threshold)));
}

Metric accuracy_metric(const Target& target) {
  const float threshold = threshold_logit(target);
  const auto is_right = [threshold](const ScoredRecord& record) {
    return likeliest_class(record.outputs, threshold) == record.true_class() ? 1 : 0;
  };
  // The last argument gives the baseline: the metric of a constant predictor.
  return mean_metric(Better::higher, is_right,
                     [](LabelShares labels) { return commonest_share(labels, 1); });
}

Metric top_k_metric(const Target& /*target*/, int64_t k) {
  return mean_metric(
      Better::higher, [k](const ScoredRecord& record) { return classes_ahead(record) < k ? 1 : 0; },
      [k](LabelShares labels) { return commonest_share(labels, k); });
}

}  // namespace edl
