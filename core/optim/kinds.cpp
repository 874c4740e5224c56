// The built-in optimizers, with their default learning rates and weight decay.
#include "core/optim/kinds.h"

#include <array>

namespace edl {

std::span<const OptimizerKind> optimizer_kinds() {
  static constexpr auto kinds = std::to_array<OptimizerKind>({
      {.name = "sgd", .make_settings = sgd_settings, .learning_rate = 0.001},
      {.name = "adam", .make_settings = adam_settings, .learning_rate = 0.001},
      {.name = "adamw",
       .make_settings = adamw_settings,
       .learning_rate = 0.001,
       .weight_decay = 0.01},
      {.name = "adagrad", .make_settings = adagrad_settings, .learning_rate = 0.01},
      {.name = "rmsprop", .make_settings = rmsprop_settings, .learning_rate = 0.01},
      {.name = "ftrl", .make_settings = ftrl_settings, .learning_rate = 0.001},
  });
  return kinds;
}

}  // namespace edl
