// The size of a regression's errors, in the label's own units.
#include <cmath>

#include "core/metrics/metric.h"

namespace edl {
namespace {

/// The label's mean cancels, so its size costs no precision.
double residual(const ScoredRecord& record, double label_scale) {
  return label_scale * (static_cast<double>(record.outputs[0]) - record.label);
}

}  // namespace

Metric rmse_metric(const Schema& schema) {
  Metric metric = mean_metric(/*higher_is_better=*/false,
                              [scale = schema.label_scale](const ScoredRecord& record) {
                                return residual(record, scale) * residual(record, scale);
                              });
  metric.summed.finish = [mean = metric.summed.finish](std::span<const double> sums) {
    const std::optional<double> square = mean(sums);
    return square ? std::optional(std::sqrt(*square)) : std::nullopt;
  };
  return metric;
}

Metric mae_metric(const Schema& schema) {
  return mean_metric(/*higher_is_better=*/false,
                     [scale = schema.label_scale](const ScoredRecord& record) {
                       return std::abs(residual(record, scale));
                     });
}

}  // namespace edl
