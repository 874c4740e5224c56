// Adagrad: each weight's learning rate falls with the sum of its squared gradients.
#include <cmath>

#include "core/optim/elementwise.h"
#include "core/optim/kinds.h"

namespace edl {
namespace {

struct Adagrad final : OptimizerSettings {
  double lr_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;

  void declare(config::Keys& keys) override {
    add_nonnegative_key(keys, "lr_decay", lr_decay, "Divides the rate by 1 + version * this.");
    add_nonnegative_key(keys, "initial_accumulator_value", initial_accumulator_value,
                        "Where the sum of squares starts.");
    add_nonnegative_key(keys, "eps", eps, "Added to the divisor.").at_least(least_eps);
  }

  struct Rule {
    const Adagrad& options;
    UpdateStep step;
    float rate = static_cast<float>(step.learning_rate /
                                    (1 + static_cast<double>(step.count - 1) * options.lr_decay));
    float weight_decay = options.weight_decay;
    float eps = static_cast<float>(options.eps);

    float operator()(float weight, float gradient, float& squares_sum) const {
      gradient += weight_decay * weight;
      squares_sum += gradient * gradient;
      return weight - rate * gradient / (std::sqrt(squares_sum) + eps);
    }
  };

  [[nodiscard]] std::shared_ptr<const Optimizer> make() const override {
    const auto initial = static_cast<float>(initial_accumulator_value);
    return make_elementwise<Rule>(*this, StateVariable{"sum", initial});
  }
};

}  // namespace

std::unique_ptr<OptimizerSettings> adagrad_settings() { return std::make_unique<Adagrad>(); }

}  // namespace edl
