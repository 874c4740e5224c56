// The mean of -log(probability of the true class), whatever loss the model trains on.
#include <algorithm>
#include <cmath>

#include "core/base/maths.h"
#include "core/metrics/exponential_sum.h"
#include "core/metrics/metric.h"

namespace edl {

Metric log_loss_metric(const Target& /*target*/) {
  return mean_metric(/*higher_is_better=*/false, [](const ScoredRecord& record) {
    const size_t truth = record.true_class();
    if (record.is_binary()) {
      const double error = truth == 1 ? -record.outputs[0] : record.outputs[0];
      return std::max(error, 0.0) + maths::log1p(maths::exp(-std::abs(error)));
    }
    const float largest = std::ranges::max(record.outputs);
    return maths::log(sum_of_exponentials(record.outputs, largest)) +
           (double{largest} - record.outputs[truth]);
  });
}

}  // namespace edl
