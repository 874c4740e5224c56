// Automatic differentiation in reverse mode.
#pragma once

#include "core/ops/program.h"

namespace edl {

/// Adds to `y`'s graph the operations that backpropagate `dy`, the gradient of `y`, to `parameters`
/// and to the rows of trainable embedding tables. Returns a gradient per parameter, or an empty Var
/// for a parameter that `y` does not depend on. `choose_mode` must already have replaced the
/// graph's switches between training and inference (`when_training`).
Vars add_gradients(Var y, Var dy, const Vars& parameters);

}  // namespace edl
