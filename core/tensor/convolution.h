// Convolutions of [records, height, width, channels]. The choice of algorithm depends on one
// image's shape, and not on the number of records.
#pragma once

#include "core/tensor/matrix.h"
#include "core/tensor/window.h"

namespace edl {

struct Convolution {
  Window window;  // The image's shape, and the filter's size, stride, dilation and padding.
  int64_t filters = 0;
  int64_t groups = 1;
  ConstFloats weights;  // [window height, window width, channels / groups, filters]
  Epilogue epilogue;    // The bias and the ReLU that are applied to the result, if any.
  /// Whether each 32 bits of the operands (such as `x` and `weights`) hold a float or two
  /// bfloat16s, which are consecutive elements of a dot product.
  OperandFormat terms = OperandFormat::floats;
};

void convolve(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch);

/// Leave `input`, `weights` or `bias` empty to skip computing that gradient.
struct ConvolutionGradients {
  Floats output;  // Supplied by the caller. Overwritten if the epilogue has a ReLU.
  Floats input;
  Floats weights;
  Floats bias;
};

/// Reads `x` only to compute the weights' gradient, the weights only to compute the input's
/// gradient, and `y` only if the epilogue has a ReLU. It never reads the bias.
void convolve_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                       const ConvolutionGradients& gradients, Scratch& scratch);

}  // namespace edl
