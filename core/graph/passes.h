// Rewrites of a program that keep the ids of its values.
#pragma once

#include <vector>

#include "core/ops/program.h"

namespace edl {

/// Replaces each `when_training` switch by its input for training, or by the one for inference.
void choose_mode(Program& program, bool training);

/// Joins a bias or an activation to the kernel before it, if nothing else reads that kernel's
/// result. Only `roots` and what they need keep their meaning. No result changes by a bit.
void fuse(Program& program, const std::vector<int>& roots);

}  // namespace edl
