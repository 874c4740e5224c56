#pragma once

#include <span>

namespace edl {

/// Scales a gradient down so that its L2 norm is at most `max_norm`, as PyTorch's `clip_grad_norm_`
/// does, and returns the norm before clipping. Every number in `parts` counts towards the norm, so
/// callers must leave out the updates to BatchNorm's running statistics, which share the gradient's
/// buffer. The result depends only on the values, order and sizes of `parts`. A gradient that is
/// not finite is left unchanged, and its norm is not finite either.
double clip_gradient(std::span<const std::span<float>> parts, double max_norm);

}  // namespace edl
