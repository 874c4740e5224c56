// FTRL-Proximal (McMahan and others, "Ad Click Prediction: a View from the Trenches", 2013).
//
// `linear` holds the paper's z times the learning rate. The scaling changes nothing at a constant
// rate, and lets a schedule take the rate all the way to zero.
#include <cmath>

#include "core/optim/elementwise.h"
#include "core/optim/kinds.h"

namespace edl {
namespace {

struct Ftrl final : OptimizerSettings {
  double l1 = 0;
  double l2 = 0;
  double beta = 0;
  double initial_accumulator_value = 0.1;

  void declare(config::Keys& keys) override {
    add_nonnegative_key(keys, "l1_regularization_strength", l1,
                        "Holds small weights at exactly zero.");
    add_nonnegative_key(keys, "l2_regularization_strength", l2, "Shrinks all weights.");
    add_nonnegative_key(keys, "beta", beta, "Added to the divisor.");
    add_nonnegative_key(keys, "initial_accumulator_value", initial_accumulator_value,
                        "Where the sum of squares starts.");
  }

  /// Updates one weight and its two state variables, and returns the new weight.
  struct Rule {
    const Ftrl& options;
    UpdateStep step;
    float rate = step.learning_rate;
    float decay = options.weight_decay;
    float threshold = static_cast<float>(options.l1 * rate);
    // As in TensorFlow, the penalty is l2 * weight², which is twice the paper's.
    float offset = static_cast<float>(options.beta + 2 * options.l2 * rate);

    float operator()(float weight, float gradient, float& accumulator, float& linear) const {
      gradient += decay * weight;
      const float old_root = std::sqrt(accumulator);
      accumulator += gradient * gradient;
      const float root = std::sqrt(accumulator);
      linear += rate * gradient - (root - old_root) * weight;

      const float at_most = linear < threshold ? linear : threshold;
      const float lowest = 0 - threshold;  // Never -0, which would make zero weights -0 too.
      const float clamped = at_most > lowest ? at_most : lowest;
      const float divisor = root + offset;
      return divisor > 0 ? (clamped - linear) / divisor : 0;
    }
  };

  [[nodiscard]] std::shared_ptr<const Optimizer> make() const override {
    const auto initial = static_cast<float>(initial_accumulator_value);
    return make_elementwise<Rule>(*this, StateVariable{"accumulator", initial},
                                  StateVariable{"linear"});
  }
};

}  // namespace

std::unique_ptr<OptimizerSettings> ftrl_settings() { return std::make_unique<Ftrl>(); }

}  // namespace edl
