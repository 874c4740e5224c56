// Adam, and AdamW, whose weight decay shrinks the weight instead of joining the gradient.
#include <cmath>

#include "core/base/maths.h"
#include "core/optim/elementwise.h"
#include "core/optim/kinds.h"

namespace edl {
namespace {

double bias_correction(double beta, int64_t count) {
  return 1 - maths::pow(beta, static_cast<double>(count));
}

struct Adam final : OptimizerSettings {
  explicit Adam(bool is_decoupled) : decoupled(is_decoupled) {}

  bool decoupled;  // True for AdamW.
  std::vector<double> betas = {0.9, 0.999};
  double eps = 1e-8;
  bool amsgrad = false;

  void declare(config::Keys& keys) override {
    keys.add("betas", betas, "How slowly the means of gradient and square forget.")
        .at_least(0)
        .below(1);
    // If `eps` rounded to a float 0, a zero gradient would give 0 / 0.
    add_nonnegative_key(keys, "eps", eps, "Added to the divisor.").at_least(least_eps);
    keys.add("amsgrad", amsgrad, "Divide by the largest mean square so far.");
  }

  void check(const SectionReader& reader) const override {
    if (betas.size() != 2) {
      reader.refuse("betas", "`betas` takes two numbers", "the default is `betas = [0.9, 0.999]`");
    }
  }

  /// Returns one weight's new value, and updates its state. `step.count` counts updates from 1.
  struct Rule {
    const Adam& options;
    UpdateStep step;
    float l2_decay = options.decoupled ? 0 : options.weight_decay;
    float shrink = 1 - step.learning_rate * (options.decoupled ? options.weight_decay : 0);
    float mean_gain = static_cast<float>(1 - options.betas[0]);
    float beta2 = static_cast<float>(options.betas[1]);
    float square_gain = static_cast<float>(1 - options.betas[1]);
    float rate =
        static_cast<float>(step.learning_rate / bias_correction(options.betas[0], step.count));
    float root_correction =
        static_cast<float>(1 / std::sqrt(bias_correction(options.betas[1], step.count)));
    float eps = static_cast<float>(options.eps);

    float operator()(float weight, float gradient, float& mean, float& square) const {
      update_moments(gradient + l2_decay * weight, mean, square);
      return descend(weight, mean, square);
    }

    float operator()(float weight, float gradient, float& mean, float& square,
                     float& max_square) const {
      update_moments(gradient + l2_decay * weight, mean, square);
      max_square = square > max_square ? square : max_square;
      return descend(weight, mean, max_square);
    }

    void update_moments(float gradient, float& mean, float& square) const {
      mean += mean_gain * (gradient - mean);
      square = beta2 * square + square_gain * gradient * gradient;
    }

    [[nodiscard]] float descend(float weight, float mean, float square) const {
      return shrink * weight - rate * mean / (std::sqrt(square) * root_correction + eps);
    }
  };

  [[nodiscard]] std::shared_ptr<const Optimizer> make() const override {
    const StateVariable mean{"exp_avg"};
    const StateVariable square{"exp_avg_sq"};
    if (!amsgrad) return make_elementwise<Rule>(*this, mean, square);
    return make_elementwise<Rule>(*this, mean, square, StateVariable{"max_exp_avg_sq"});
  }
};

}  // namespace

std::unique_ptr<OptimizerSettings> adam_settings() {
  return std::make_unique<Adam>(/*is_decoupled=*/false);
}

std::unique_ptr<OptimizerSettings> adamw_settings() {
  return std::make_unique<Adam>(/*is_decoupled=*/true);
}

}  // namespace edl
