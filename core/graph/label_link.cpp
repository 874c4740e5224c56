// Link functions: how a regression's outputs become predictions when the label has a lower bound,
// under the `poisson` loss or `model.min_prediction`. Labels and predictions are standardised by
// the label's mean and its standard deviation, `label_scale`. A `Target` describes one label.
#include "core/graph/label_link.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/base/maths.h"
#include "core/ops/ops.h"

namespace edl {
namespace {

double mean_in_deviations(const Target& target) { return target.label_mean / target.label_scale; }

/// The prediction, divided by the label's standard deviation and not centred. `mean` is the label's
/// mean in the same units. The outputs are shifted so that an output of 0 predicts `mean`.
Var softplus_link(Var outputs, double mean) {
  constexpr double least_input = -50;  // Keeps the logarithm of the result finite.
  const Var shifted = outputs + (mean + maths::log1p(-maths::exp(-mean)));
  return ops::apply(Function::softplus,
                    ops::at_least(shifted, ops::scalar_like(shifted, least_input)));
}

/// max(x, bound), except that NaN is kept, so that a diverged model does not predict the bound.
Var clamped_below(Var x, float bound) {
  const Var least = ops::filled_like(x, bound);
  return ops::where(ops::less(x, least), least, x);
}

}  // namespace

// The Poisson deviance, scaled so that it is near the squared error for predictions near the mean.
LossKind poisson_loss(const Target& target) {
  const auto build = [mean = mean_in_deviations(target)](Var outputs, Var labels) {
    const Var predicted = softplus_link(ops::reshape(outputs, labels.dims()), mean);
    const Var truth = ops::relu(labels + mean);
    const Var log_ratio = ops::log(truth + 1e-30) - ops::log(predicted);
    return ((truth * log_ratio) - truth + predicted) * (2 * mean);
  };
  return {"poisson", Task::regression, build};
}

float output_for_prediction(const Target& target, float prediction) {
  constexpr double least_prediction = 1e-12;  // Softplus never reaches 0.
  const auto inverse = [](double y) { return y + maths::log1p(-maths::exp(-y)); };
  const double mean = mean_in_deviations(target);
  return static_cast<float>(inverse(std::max(prediction + mean, least_prediction)) - inverse(mean));
}

Var with_label_link(Var outputs, const LossKind& loss, const Target& target) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (!is_poisson(loss) && !target.min_prediction) return outputs;
  const double mean = mean_in_deviations(target);
  Var x = outputs;
  if (is_poisson(loss)) {
    if (mean <= 0) refuse_poisson_label(target);
    x = clamped_below(softplus_link(x, mean) - mean,
                      std::nextafter(static_cast<float>(-mean), infinity));
  }
  if (target.min_prediction) {
    // The bound is rounded down, so that a clamped prediction in the label's units does not come
    // out just above `min_prediction`.
    const auto bound = static_cast<float>((*target.min_prediction / target.label_scale) - mean);
    x = clamped_below(x, std::nextafter(bound, -infinity));
  }
  return x;
}

void refuse_poisson_label(const Target& target) {
  refuse_key(target.job_key("loss"),
             "the loss `poisson` needs labels that are never negative, and not all 0",
             "set `" + target.job_key("loss") + "` to \"squared_error\"");
}

}  // namespace edl
