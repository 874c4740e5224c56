// Automatic differentiation in reverse mode.
#pragma once

#include "core/ops/program.h"

namespace edl {

/// Adds to `y`'s graph the operations that backpropagate `dy`, the gradient of `y`, to `parameters`
/// and to the rows of trainable embedding tables. Returns a gradient per parameter, or an empty Var
/// for a parameter that `y` does not depend on. Every node that switches between training and
/// inference must already have been replaced by one of its two branches.
Vars add_gradients(Var y, Var dy, const Vars& parameters);

}  // namespace edl
