// Two metrics, computed from logits. Log loss is the mean of -log(probability of the true class),
// whatever loss the model trains on. Normalized entropy is the model's log loss divided by the log
// loss of always predicting the class frequencies.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/base/maths.h"
#include "core/metrics/exponential_sum.h"
#include "core/metrics/metric.h"

namespace edl {
namespace {

double log_loss_of(const ScoredRecord& record) {
  const size_t truth = record.true_class();
  if (record.is_binary()) {
    const double wrong_logit = truth == 1 ? -record.outputs[0] : record.outputs[0];
    return std::max(wrong_logit, 0.0) + maths::log1p(maths::exp(-std::abs(wrong_logit)));
  }
  const float largest = std::ranges::max(record.outputs);
  return maths::log(sum_of_exponentials(record.outputs, largest)) +
         (double{largest} - record.outputs[truth]);
}

/// `sums[0]` is the weighted log loss, and `sums[1 + c]` the total weight of class c's records.
void add_entropy_sums(const Scored& scored, std::span<double> sums) {
  for (int64_t index = 0; index < scored.records; ++index) {
    const ScoredRecord record(scored, index);
    sums[0] += record.weight * log_loss_of(record);
    sums[1 + record.true_class()] += record.weight;
  }
}

std::optional<double> finish_normalized_entropy(std::span<const double> sums) {
  const double total = std::accumulate(sums.begin() + 1, sums.end(), 0.0);
  std::vector<LabelShare> classes;
  for (const double weight : sums.subspan(1)) {
    if (weight > 0) classes.push_back({.share = weight / total});
  }
  return ratio_of(sums[0], total * class_entropy(classes));
}

}  // namespace

double class_entropy(LabelShares labels) {
  double entropy = 0;
  for (const auto [label, share] : labels) entropy -= share * maths::log(share);
  return entropy;
}

// A metric's constant baseline is its value for a predictor that always gives the class
// frequencies. For log loss that is `class_entropy`.
Metric log_loss_metric(const Target& /*target*/) {
  return mean_metric(Better::lower, log_loss_of, class_entropy);
}

Metric normalized_entropy_metric(const Target& target) {
  return {.better = Better::lower,
          .sum_count = 1 + target.classes.size(),
          .add = add_entropy_sums,
          .finish = finish_normalized_entropy,
          .constant_baseline = [](LabelShares labels) {
            return labels.size() > 1 ? std::optional(1.0) : std::nullopt;
          }};
}

}  // namespace edl
