// The gradient of a slice is zero outside the slice. A recurrent layer slices one tensor at every
// time step, so all those gradients are added into one tensor, rather than each padded with zeros.
#pragma once

#include "core/ops/program.h"

namespace edl::ops {

bool is_slice_gradient(Var gradient);
/// The sum of gradients of slices of one tensor. `is_slice_gradient` must hold for each.
Var add_slice_gradients(const Vars& gradients);

}  // namespace edl::ops
