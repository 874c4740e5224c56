// The built-in optimizers, with their default learning rates and weight decay.
#include "core/optim/kinds.h"

#include <array>

namespace edl {

std::span<const OptimizerKind> optimizer_kinds() {
  static constexpr auto kinds = std::to_array<OptimizerKind>({
      {.name = "sgd", .settings = sgd_settings, .learning_rate = 0.001},
      {.name = "adam", .settings = adam_settings, .learning_rate = 0.001},
      {.name = "adamw", .settings = adamw_settings, .learning_rate = 0.001, .weight_decay = 0.01},
      {.name = "adagrad", .settings = adagrad_settings, .learning_rate = 0.01},
      {.name = "rmsprop", .settings = rmsprop_settings, .learning_rate = 0.01},
      {.name = "ftrl", .settings = ftrl_settings, .learning_rate = 0.001},
  });
  return kinds;
}

}  // namespace edl
