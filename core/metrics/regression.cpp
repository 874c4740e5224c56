// The size of a regression's errors, in the label's own units.
#include <cmath>

#include "core/metrics/metric.h"

namespace edl {
namespace {

/// The record is standardised. The label's mean cancels, so its size costs no precision.
double residual(const ScoredRecord& record, double label_scale) {
  return label_scale * (static_cast<double>(record.outputs[0]) - record.label);
}

/// The sums of `r2`, each weighted by the records. Its ratio is the same for standardised labels.
enum R2Sum : uint8_t { r2_weight, r2_labels, r2_squared_labels, r2_squared_errors, r2_sums };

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
  constexpr double rounding = 1e-11;  // What equal labels may leave of the difference below.
  if (sums[r2_weight] == 0) return std::nullopt;
  const double spread =
      sums[r2_squared_labels] - (sums[r2_labels] * sums[r2_labels] / sums[r2_weight]);
  if (spread <= rounding * sums[r2_squared_labels]) return std::nullopt;
  return 1 - (sums[r2_squared_errors] / spread);
}

}  // namespace

Metric rmse_metric(const Target& target) {
  Metric metric = mean_metric(/*higher_is_better=*/false,
                              [scale = target.label_scale](const ScoredRecord& record) {
                                return residual(record, scale) * residual(record, scale);
                              });
  metric.summed.finish = [mean = metric.summed.finish](std::span<const double> sums) {
    const std::optional<double> square = mean(sums);
    return square ? std::optional(std::sqrt(*square)) : std::nullopt;
  };
  return metric;
}

Metric mae_metric(const Target& target) {
  return mean_metric(/*higher_is_better=*/false,
                     [scale = target.label_scale](const ScoredRecord& record) {
                       return std::abs(residual(record, scale));
                     });
}

Metric r2_metric(const Target& /*target*/) {
  return {.summed = {.sum_count = r2_sums, .add = add_r2_sums, .finish = finish_r2}};
}

}  // namespace edl
