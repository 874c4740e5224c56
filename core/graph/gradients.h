// Automatic differentiation in reverse mode.
#pragma once

#include "core/ops/program.h"

namespace edl {

/// Adds the primitives that take `dy`, the gradient of `y`, back to `parameters` and to the rows of
/// tables that train. Returns a gradient per parameter, or no value for one that `y` ignores. The
/// program's `when_training` switches must have been resolved by `choose_mode`.
Vars add_gradients(Var y, Var dy, const Vars& parameters);

}  // namespace edl
