// Rewrites of a computation graph (a Program) that keep the ids of its values.
#pragma once

#include <vector>

#include "core/ops/program.h"

namespace edl {

/// Fixes the graph to training or to inference. Each node that chooses between a value for training
/// and one for inference (`ops::when_training`) is replaced by the chosen value.
void choose_mode(Program& program, bool training);

/// Fuses a bias or an activation into the kernel before it, if nothing else reads that kernel's
/// result. `roots` are the ids of the values that the caller needs. They stay the same bit for bit,
/// but values that they do not depend on may change.
void fuse(Program& program, const std::vector<int>& roots);

}  // namespace edl
