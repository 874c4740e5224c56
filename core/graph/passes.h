// Rewrites of a computation graph (a Program) that keep the ids of its values.
#pragma once

#include <vector>

#include "core/ops/program.h"

namespace edl {

/// Replaces each `when_training(a, b)` node by `a` if `training`, and otherwise by `b`.
void choose_mode(Program& program, bool training);

/// Fuses a bias or an activation into the kernel before it, if nothing else reads that kernel's
/// result. `roots` are the ids of the values that the caller needs. They stay the same bit for bit,
/// but values that they do not depend on may change.
void fuse(Program& program, const std::vector<int>& roots);

}  // namespace edl
