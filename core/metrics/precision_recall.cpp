// Precision, recall and F1. A binary task reports the positive class's score, and a multiclass task
// the unweighted mean over the classes (the macro average).
#include <algorithm>
#include <vector>

#include "core/metrics/metric.h"

namespace edl {
namespace {

/// A metric's running sums are [classes, 3]. For each class they hold the total weight of its true
/// positives (hits), of the records predicted as it, and of the records labelled with it.
enum CountColumn : uint8_t { hit_column, predicted_column, actual_column, sums_per_class };

using ClassScore = std::optional<double> (*)(std::span<const double> counts);

void count_classes(const Scored& scored, float logit_threshold, std::span<double> sums) {
  for (int64_t index = 0; index < scored.records; ++index) {
    const ScoredRecord record(scored, index);
    const size_t predicted = likeliest_class(record.outputs, logit_threshold);
    const size_t actual = record.true_class();
    sums[predicted * sums_per_class + predicted_column] += record.weight;
    sums[actual * sums_per_class + actual_column] += record.weight;
    if (predicted == actual) sums[actual * sums_per_class + hit_column] += record.weight;
  }
}

/// The sums of a predictor that always gives the commonest class, given each label's share of the
/// records.
std::vector<double> counts_of_majority_guess(LabelShares labels, size_t sum_count) {
  std::vector<double> sums(sum_count);
  const auto counts_of = [&](double label) {
    return std::span(sums).subspan(static_cast<size_t>(label) * sums_per_class, sums_per_class);
  };
  for (const auto [label, share] : labels) counts_of(label)[actual_column] = share;
  const LabelShare commonest = std::ranges::max(labels, {}, &LabelShare::share);
  counts_of(commonest.label)[hit_column] = commonest.share;
  counts_of(commonest.label)[predicted_column] = 1;
  return sums;
}

/// Averages over the classes that occur as a label or a prediction. An undefined score counts as 0.
std::optional<double> mean_over_classes(std::span<const double> sums, ClassScore score) {
  double total = 0;
  double classes = 0;
  for (size_t first = 0; first < sums.size(); first += sums_per_class) {
    const std::span<const double> counts = sums.subspan(first, sums_per_class);
    if (counts[predicted_column] == 0 && counts[actual_column] == 0) continue;
    total += score(counts).value_or(0);
    classes += 1;
  }
  return ratio_of(total, classes);
}

Metric class_count_metric(const Target& target, ClassScore score) {
  const bool binary = target.task == Task::binary;
  const size_t sum_count = target.classes.size() * sums_per_class;
  const auto finish = [binary, score](std::span<const double> sums) {
    return binary ? score(sums.last(sums_per_class)) : mean_over_classes(sums, score);
  };
  const auto add = [threshold = threshold_logit(target)](const Scored& scored,
                                                         std::span<double> sums) {
    count_classes(scored, threshold, sums);
  };
  return {.sum_count = sum_count,
          .add = add,
          .finish = finish,
          .constant_baseline = [finish, sum_count](LabelShares labels) {
            return finish(counts_of_majority_guess(labels, sum_count));
          }};
}

}  // namespace

Metric precision_metric(const Target& target) {
  return class_count_metric(target, [](std::span<const double> counts) {
    return ratio_of(counts[hit_column], counts[predicted_column]);
  });
}

Metric recall_metric(const Target& target) {
  return class_count_metric(target, [](std::span<const double> counts) {
    return ratio_of(counts[hit_column], counts[actual_column]);
  });
}

Metric f1_metric(const Target& target) {
  return class_count_metric(target, [](std::span<const double> counts) {
    return ratio_of(2 * counts[hit_column], counts[predicted_column] + counts[actual_column]);
  });
}

}  // namespace edl
