// Elementwise functions of tensors. An output may alias an input. NaN stays NaN.
#pragma once

#include <cstdint>

#include "core/tensor/tensor.h"

namespace edl {

enum class Function : uint8_t {
  relu,
  sigmoid,
  tanh,
  exp,
  sqrt,
  abs,
  log,
  erf,
  sin,
  cos,
  softplus,    // log(1 + eˣ)
  gelu,        // x Φ(x)
  silu,        // x sigmoid(x)
  hard_swish,  // x clamp(x / 6 + 1 / 2, 0, 1)
  floor,
  round,  // Ties go to the even integer.
};

/// Whether the derivative is computed from the function's result, and not from its argument.
constexpr bool slope_follows_result(Function function) { return function <= Function::sqrt; }

void apply_function(Function function, ConstFloats x, Floats y);
/// dx = dy f′(x), with PyTorch's choice of f′ at kinks. `at` is y if `slope_follows_result`, and
/// otherwise x.
void function_backward(Function function, ConstFloats at, ConstFloats dy, Floats dx);

/// Inverted dropout. The mask is a hash of the seed and the position, so the same call on a
/// gradient is the backward pass.
void drop_out(double rate, uint64_t seed, ConstFloats x, Floats y);

}  // namespace edl
