// y = x · weights + bias, with an optional ReLU. Dense layers and convolutions both use it.
#pragma once

#include <cstdint>

#include "core/tensor/matrix.h"
#include "core/tensor/scratch.h"

namespace edl {

struct Affine {
  Matrix weights;    // [inputs, outputs]
  ConstFloats bias;  // [outputs], or empty.
  bool relu = false;
};

/// An empty gradient of the input, the weights or the bias is not computed.
struct AffineGradients {
  Floats output;  // Supplied by the caller, and overwritten.
  Floats input;
  Floats weights;
  Floats bias;
};

/// x: [rows, inputs] -> y: [rows, outputs]
void affine_forward(const Affine& affine, ConstFloats x, Floats y);

/// `write` applies to the gradients of the weights and the bias.
void affine_backward(const Affine& affine, ConstFloats x, ConstFloats y,
                     const AffineGradients& gradients, Write write, Scratch& scratch);

void apply_bias_and_relu(const Affine& affine, Floats y);
/// The backward pass of `apply_bias_and_relu`. Leaves the product's gradient in `gradients.output`.
void bias_and_relu_backward(const Affine& affine, ConstFloats y, const AffineGradients& gradients,
                            Write write, Scratch& scratch);

}  // namespace edl
