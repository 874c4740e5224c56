// Pooling of [records, height, width, channels]. Padding takes no part in a maximum or a sum.
#pragma once

#include "core/tensor/tensor.h"
#include "core/tensor/window.h"

namespace edl {

/// `winners` is empty or shaped like `y`. If not empty, it receives each maximum's position in its
/// window, for the backward pass. In a tie the first position wins, as in PyTorch.
void max_pool(const Window& window, ConstFloats x, Floats y, Floats winners);
void max_pool_backward(const Window& window, ConstFloats winners, ConstFloats dy, Floats dx);

/// Each window's sum, times `scale`.
void sum_pool(const Window& window, float scale, ConstFloats x, Floats y);
void sum_pool_backward(const Window& window, float scale, ConstFloats dy, Floats dx);

}  // namespace edl
