// The gradient of a slice is zero outside the slice. A recurrent layer slices one tensor at every
// step, so such gradients are added all at once, and never stored whole.
#pragma once

#include "core/ops/program.h"

namespace edl::ops {

bool is_slice_gradient(Var gradient);
Var add_slice_gradients(const Vars& gradients);

}  // namespace edl::ops
