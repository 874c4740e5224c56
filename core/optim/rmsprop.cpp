// RMSprop: a gradient is divided by the root of its running mean square, or of its variance.
#include <cmath>

#include "core/optim/elementwise.h"
#include "core/optim/kinds.h"

namespace edl {
namespace {

struct Rmsprop final : OptimizerSettings {
  double alpha = 0.99;
  double eps = 1e-8;
  double momentum = 0;
  bool centered = false;

  void declare(config::Keys& keys) override {
    keys.add("alpha", alpha, "How slowly the mean square forgets.").at_least(0).below(1);
    add_nonnegative_key(keys, "eps", eps, "Added to the divisor.").at_least(least_eps);
    keys.add("momentum", momentum, "How much of the last step carries over.").at_least(0).below(1);
    keys.add("centered", centered, "Divide by the gradient's standard deviation.");
  }

  /// Updates one weight. `Mean` is `float` for centred RMSprop, which also keeps the gradient's
  /// running mean, and otherwise an empty pack. `square` is the running mean square.
  template <typename... Mean>
  struct Rule {
    const Rmsprop& options;
    UpdateStep step;
    float rate = step.learning_rate;
    float decay = options.weight_decay;  // Inherited from OptimizerSettings.
    float alpha = static_cast<float>(options.alpha);
    float one_minus_alpha = static_cast<float>(1 - options.alpha);
    float eps = static_cast<float>(options.eps);
    float momentum = static_cast<float>(options.momentum);

    float operator()(float weight, float gradient, float& square, Mean&... mean) const {
      return weight - rate * normalize(gradient + decay * weight, square, mean...);
    }

    float operator()(float weight, float gradient, float& square, Mean&... mean,
                     float& velocity) const {
      velocity = momentum * velocity + normalize(gradient + decay * weight, square, mean...);
      return weight - rate * velocity;
    }

    float normalize(float gradient, float& square) const {
      square = alpha * square + one_minus_alpha * gradient * gradient;
      return gradient / (std::sqrt(square) + eps);
    }

    float normalize(float gradient, float& square, float& mean) const {
      square = alpha * square + one_minus_alpha * gradient * gradient;
      mean += one_minus_alpha * (gradient - mean);
      const float variance = square - mean * mean;  // Rounding can take it below zero.
      return gradient / (std::sqrt(variance > 0 ? variance : 0) + eps);
    }
  };

  template <typename ChosenRule>
  [[nodiscard]] std::shared_ptr<const Optimizer> make_with(const auto&... variables) const {
    if (momentum == 0) return make_elementwise<ChosenRule>(*this, variables...);
    return make_elementwise<ChosenRule>(*this, variables..., StateVariable{"momentum_buffer"});
  }

  [[nodiscard]] std::shared_ptr<const Optimizer> make() const override {
    const StateVariable square{"square_avg"};
    if (!centered) return make_with<Rule<>>(square);
    return make_with<Rule<float>>(square, StateVariable{"grad_avg"});
  }
};

}  // namespace

std::unique_ptr<OptimizerSettings> rmsprop_settings() { return std::make_unique<Rmsprop>(); }

}  // namespace edl
