// Adam, and AdamW, whose weight decay shrinks the weight instead of joining the gradient.
#include <cmath>

#include "core/base/maths.h"
#include "core/optim/elementwise.h"
#include "core/optim/kinds.h"

namespace edl {
namespace {

struct AdamOptions {
  std::vector<double> betas = {0.9, 0.999};
  double eps = 1e-8;
  bool amsgrad = false;
  float coupled_decay = 0;
  float decoupled_decay = 0;
};

double bias_correction(double beta, int64_t count) {
  return 1 - maths::pow(beta, static_cast<double>(count));
}

class AdamRule {
 public:
  AdamRule(const AdamOptions& options, const UpdateStep& step)
      : decay_(options.coupled_decay),
        shrink_(1 - step.learning_rate * options.decoupled_decay),
        mean_gain_(static_cast<float>(1 - options.betas[0])),
        beta2_(static_cast<float>(options.betas[1])),
        square_gain_(static_cast<float>(1 - options.betas[1])),
        rate_(
            static_cast<float>(step.learning_rate / bias_correction(options.betas[0], step.count))),
        root_scale_(
            static_cast<float>(1 / std::sqrt(bias_correction(options.betas[1], step.count)))),
        eps_(static_cast<float>(options.eps)) {}

  float operator()(float weight, float gradient, float& mean, float& square) const {
    absorb(gradient + decay_ * weight, mean, square);
    return descend(weight, mean, square);
  }

  float operator()(float weight, float gradient, float& mean, float& square, float& peak) const {
    absorb(gradient + decay_ * weight, mean, square);
    peak = square > peak ? square : peak;
    return descend(weight, mean, peak);
  }

 private:
  void absorb(float gradient, float& mean, float& square) const {
    mean += mean_gain_ * (gradient - mean);
    square = beta2_ * square + square_gain_ * gradient * gradient;
  }

  [[nodiscard]] float descend(float weight, float mean, float square) const {
    return shrink_ * weight - rate_ * mean / (std::sqrt(square) * root_scale_ + eps_);
  }

  float decay_;
  float shrink_;
  float mean_gain_;
  float beta2_;
  float square_gain_;
  float rate_;
  float root_scale_;
  float eps_;
};

class AdamSettings final : public OptimizerSettings {
 public:
  explicit AdamSettings(bool decoupled) : decoupled_(decoupled) {}

  void declare(config::Keys& keys) override {
    keys.add("betas", options_.betas, "How slowly the means of gradient and square forget.")
        .at_least(0)
        .below(1);
    keys.add("eps", options_.eps, "Added to the divisor.")
        .at_least(least_eps)
        .at_most(largest_setting);
    keys.add("amsgrad", options_.amsgrad, "Divide by the largest mean square so far.");
  }

  void check(const SectionReader& reader) const override {
    if (options_.betas.size() != 2) {
      reader.refuse("betas", "`betas` takes two numbers", "the default is `betas = [0.9, 0.999]`");
    }
  }

  [[nodiscard]] std::shared_ptr<const Optimizer> make(float weight_decay) const override {
    AdamOptions options = options_;
    (decoupled_ ? options.decoupled_decay : options.coupled_decay) = weight_decay;
    const StateVariable mean{"exp_avg"};
    const StateVariable square{"exp_avg_sq"};
    if (!options.amsgrad) return make_elementwise<AdamRule>(options, mean, square);
    return make_elementwise<AdamRule>(options, mean, square, StateVariable{"max_exp_avg_sq"});
  }

 private:
  bool decoupled_;
  AdamOptions options_;
};

}  // namespace

std::unique_ptr<OptimizerSettings> adam_settings() {
  return std::make_unique<AdamSettings>(/*decoupled=*/false);
}

std::unique_ptr<OptimizerSettings> adamw_settings() {
  return std::make_unique<AdamSettings>(/*decoupled=*/true);
}

}  // namespace edl
