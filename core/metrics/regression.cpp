// The regression metrics: RMSE and MAE, in the label's own units, and R². A metric's
// `constant_baseline` is the score of always predicting the mean label. It is computed from
// LabelShares: each label value with its share of the records. `add` accumulates sums over scored
// records, and `finish` turns the sums into the metric's value.
#include <cmath>

#include "core/metrics/metric.h"

namespace edl {
namespace {

/// The error in the label's own units, from a standardised output and label. The label's mean
/// cancels, so a large mean costs no precision.
double residual(const ScoredRecord& record, double label_scale) {
  return label_scale * (static_cast<double>(record.outputs[0]) - record.label);
}

/// The weighted sums behind R², which is the same for standardised labels as for raw ones.
enum R2Sum : uint8_t { r2_weight, r2_labels, r2_squared_labels, r2_squared_errors, r2_sum_count };

void add_r2_sums(const Scored& scored, std::span<double> sums) {
  for (int64_t index = 0; index < scored.records; ++index) {
    const ScoredRecord record(scored, index);
    sums[r2_weight] += record.weight;
    sums[r2_labels] += record.weight * record.label;
    sums[r2_squared_labels] += record.weight * record.label * record.label;
    sums[r2_squared_errors] += record.weight * residual(record, 1) * residual(record, 1);
  }
}

std::optional<double> finish_r2(std::span<const double> sums) {
  // Rounding error can give equal labels a variance of up to this fraction of their mean square.
  constexpr double rounding = 1e-11;
  if (sums[r2_weight] == 0) return std::nullopt;
  const double spread =
      sums[r2_squared_labels] - (sums[r2_labels] * sums[r2_labels] / sums[r2_weight]);
  if (spread <= rounding * sums[r2_squared_labels]) return std::nullopt;
  return 1 - (sums[r2_squared_errors] / spread);
}

/// The mean of `cost(error)`, for errors in the label's own units.
template <typename Cost>
Metric mean_error_metric(double scale, Cost cost) {
  const auto constant_baseline = [scale, cost](LabelShares labels) {
    const double prediction = mean_label(labels);
    double mean = 0;
    for (const auto [label, share] : labels) mean += share * cost(scale * (prediction - label));
    return mean;
  };
  return mean_metric(
      Better::lower,
      [scale, cost](const ScoredRecord& record) { return cost(residual(record, scale)); },
      constant_baseline);
}

std::optional<double> root_of(std::optional<double> square) {
  return square ? std::optional(std::sqrt(*square)) : std::nullopt;
}

}  // namespace

double mean_label(LabelShares labels) {
  double mean = 0;
  for (const auto [label, share] : labels) mean += share * label;
  return mean;
}

Metric rmse_metric(const Target& target) {
  Metric metric = mean_error_metric(target.label_scale, [](double error) { return error * error; });
  metric.finish = [mean = metric.finish](std::span<const double> sums) {
    return root_of(mean(sums));
  };
  metric.constant_baseline = [mean = metric.constant_baseline](LabelShares labels) {
    return root_of(mean(labels));
  };
  return metric;
}

Metric mae_metric(const Target& target) {
  return mean_error_metric(target.label_scale, [](double error) { return std::abs(error); });
}

Metric r2_metric(const Target& /*target*/) {
  return {.sum_count = r2_sum_count,
          .add = add_r2_sums,
          .finish = finish_r2,
          .constant_baseline = [](LabelShares labels) {
            return labels.size() > 1 ? std::optional(0.0) : std::nullopt;
          }};
}

}  // namespace edl
