// The ways to convolve, between which `convolve` and `convolve_backward` choose.
#pragma once

#include "core/tensor/convolution.h"

namespace edl {

/// The product of the images' windows and the weights. Supports any convolution. An output's sum
/// follows the order of the weights, and a weight's gradient that of the output pixels. An input's
/// gradient runs over the output pixels that it reached, in their order, and over their filters.
void convolve_patches(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch);
void convolve_patches_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                               const ConvolutionGradients& gradients, Scratch& scratch);

/// Whether each channel has one filter of its own.
[[nodiscard]] bool is_depthwise(const Convolution& convolution);

/// These add in the same order as patches do, but leave the padding's zeros out.
void convolve_depthwise(const Convolution& convolution, ConstFloats x, Floats y);
void convolve_depthwise_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                                 const ConvolutionGradients& gradients, Scratch& scratch);

/// Whether Winograd's method supports this convolution, and is faster than patches for it.
[[nodiscard]] bool suits_winograd(const Convolution& convolution);

/// Winograd's F(4×4, 3×3), with a quarter of the multiplications.
void convolve_winograd(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch);
void convolve_winograd_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                                const ConvolutionGradients& gradients, Scratch& scratch);

}  // namespace edl
