// Stochastic gradient descent, with or without momentum.
#include "core/optim/elementwise.h"
#include "core/optim/kinds.h"

namespace edl {
namespace {

struct Sgd final : OptimizerSettings {
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;

  void declare(config::Keys& keys) override {
    keys.add("momentum", momentum, "How much of the last step carries over.").at_least(0).below(1);
    keys.add("dampening", dampening, "The share of a gradient kept out of the momentum.")
        .at_least(0)
        .below(1);
    keys.add("nesterov", nesterov, "Look ahead along the momentum.");
  }

  void check(const SectionReader& reader) const override {
    if (nesterov && (momentum == 0 || dampening != 0)) {
      reader.refuse("nesterov", "`nesterov` needs momentum, and no dampening",
                    "set `momentum = 0.9`, and leave `dampening` at 0");
    } else if (dampening != 0 && momentum == 0) {
      reader.refuse("dampening", "`dampening` does nothing without momentum",
                    "set `momentum = 0.9`, or remove `dampening`");
    }
  }

  /// Returns one weight's value after a step.
  struct Rule {
    const Sgd& options;
    UpdateStep step;
    float rate = step.learning_rate;
    float decay = options.weight_decay;
    float momentum = static_cast<float>(options.momentum);
    // As in PyTorch, the momentum buffer starts as the first gradient, undampened.
    float undampened_share = step.count == 1 ? 1 : static_cast<float>(1 - options.dampening);
    // The step follows the buffer or, with Nesterov, the gradient plus `momentum` times the buffer.
    float gradient_share = options.nesterov ? 1 : 0;
    float buffer_share = options.nesterov ? momentum : 1;

    float operator()(float weight, float gradient) const {
      return weight - rate * (gradient + decay * weight);
    }

    float operator()(float weight, float gradient, float& buffer) const {
      gradient += decay * weight;
      buffer = momentum * buffer + undampened_share * gradient;
      return weight - rate * (gradient_share * gradient + buffer_share * buffer);
    }
  };

  [[nodiscard]] std::shared_ptr<const Optimizer> make() const override {
    if (momentum == 0) return make_elementwise<Rule>(*this);
    return make_elementwise<Rule>(*this, StateVariable{"momentum_buffer"});
  }
};

}  // namespace

std::unique_ptr<OptimizerSettings> sgd_settings() { return std::make_unique<Sgd>(); }

}  // namespace edl
