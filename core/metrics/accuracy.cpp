// How often the true class comes first, or among the first k.
#include <algorithm>

#include "core/base/maths.h"
#include "core/metrics/metric.h"

namespace edl {
namespace {

/// How many classes come before the true one, with a tie going to the earlier class.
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

}  // namespace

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
  return mean_metric(/*higher_is_better=*/true, [threshold](const ScoredRecord& record) {
    return likeliest_class(record.outputs, threshold) == record.true_class() ? 1 : 0;
  });
}

Metric top_k_metric(int64_t k) {
  return mean_metric(/*higher_is_better=*/true,
                     [k](const ScoredRecord& record) { return classes_ahead(record) < k ? 1 : 0; });
}

}  // namespace edl
