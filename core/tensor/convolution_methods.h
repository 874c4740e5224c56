// The ways to convolve, between which `convolve` and `convolve_backward` choose. `x` is the input
// and `y` the output, which a backward pass reads only to differentiate a fused ReLU.
#pragma once

#include "core/tensor/convolution.h"

namespace edl {

/// Multiplies the images' patches by the weights as matrices (im2col). Supports any convolution.
/// An output is summed in the order of the weights, and a weight's gradient in the order of the
/// output pixels. An input's gradient is summed over the output pixels that the input affects, in
/// order, and over their filters.
void convolve_patches(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch);
void convolve_patches_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                               const ConvolutionGradients& gradients, Scratch& scratch);

/// Whether each channel has one filter of its own.
[[nodiscard]] bool is_depthwise(const Convolution& convolution);

/// The depthwise kernels sum in the same order as `convolve_patches`, but skip the padding's zeros.
void convolve_depthwise(const Convolution& convolution, ConstFloats x, Floats y);
void convolve_depthwise_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                                 const ConvolutionGradients& gradients, Scratch& scratch);

/// Whether Winograd's method supports this convolution, and is faster than `convolve_patches`.
[[nodiscard]] bool suits_winograd(const Convolution& convolution);

/// Winograd's F(4×4, 3×3), which needs a quarter of a direct convolution's multiplications.
void convolve_winograd(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch);
void convolve_winograd_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                                const ConvolutionGradients& gradients, Scratch& scratch);

}  // namespace edl
