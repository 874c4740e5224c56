// Adagrad: each weight's rate falls with the sum of its squared gradients.
#include <cmath>

#include "core/optim/elementwise.h"
#include "core/optim/kinds.h"

namespace edl {
namespace {

struct AdagradOptions {
  double lr_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  float weight_decay = 0;
};

class AdagradRule {
 public:
  AdagradRule(const AdagradOptions& options, const UpdateStep& step)
      : rate_(static_cast<float>(step.learning_rate /
                                 (1 + static_cast<double>(step.count - 1) * options.lr_decay))),
        decay_(options.weight_decay),
        eps_(static_cast<float>(options.eps)) {}

  float operator()(float weight, float gradient, float& sum) const {
    gradient += decay_ * weight;
    sum += gradient * gradient;
    return weight - rate_ * gradient / (std::sqrt(sum) + eps_);
  }

 private:
  float rate_;
  float decay_;
  float eps_;
};

class AdagradSettings final : public OptimizerSettings {
 public:
  void declare(config::Keys& keys) override {
    keys.add("lr_decay", options_.lr_decay, "Divides the rate by 1 + version * this.")
        .at_least(0)
        .at_most(largest_setting);
    keys.add("initial_accumulator_value", options_.initial_accumulator_value,
             "Where the sum of squares starts.")
        .at_least(0)
        .at_most(largest_setting);
    keys.add("eps", options_.eps, "Added to the divisor.")
        .at_least(least_eps)
        .at_most(largest_setting);
  }

  [[nodiscard]] std::shared_ptr<const Optimizer> make(float weight_decay) const override {
    AdagradOptions options = options_;
    options.weight_decay = weight_decay;
    const auto initial = static_cast<float>(options.initial_accumulator_value);
    return make_elementwise<AdagradRule>(options, StateVariable{"sum", initial});
  }

 private:
  AdagradOptions options_;
};

}  // namespace

std::unique_ptr<OptimizerSettings> adagrad_settings() {
  return std::make_unique<AdagradSettings>();
}

}  // namespace edl
