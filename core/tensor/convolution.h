// Convolutions of [records, height, width, channels]. The method follows from one image's shape.
#pragma once

#include "core/tensor/matrix.h"
#include "core/tensor/window.h"

namespace edl {

struct Convolution {
  Window window;
  int64_t filters = 0;
  int64_t groups = 1;
  ConstFloats weights;          // [window height, window width, channels / groups, filters]
  Epilogue epilogue;            // The bias and the ReLU that are applied to the result, if any.
  Terms terms = Terms::floats;  // Only core/tensor/bfloat16.cpp changes it.
};

void convolve(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch);

/// An empty gradient of the input, the weights or the bias is not computed.
struct ConvolutionGradients {
  Floats output;  // Supplied by the caller. Overwritten if the epilogue has a ReLU.
  Floats input;
  Floats weights;
  Floats bias;
};

/// Reads `x` only for the weights' gradient, the weights only for the input's, `y` only for a ReLU,
/// and never the bias.
void convolve_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                       const ConvolutionGradients& gradients, Scratch& scratch);

}  // namespace edl
