// Convolutions of [records, height, width, channels]. The weights are [size, size, channels,
// filters], which `Affine` sees as a matrix with one column per filter.
#pragma once

#include "core/tensor/affine.h"
#include "core/tensor/window.h"

namespace edl {

/// One way to compute a convolution.
struct ConvolutionMethod {
  void (*forward)(const Window& window, const Affine& affine, ConstFloats x, Floats y,
                  Scratch& scratch);
  void (*backward)(const Window& window, const Affine& affine, ConstFloats x, ConstFloats y,
                   const AffineGradients& gradients, Scratch& scratch);
};

/// Copies each window's pixels into a row of a matrix (im2col). Supports any window.
ConvolutionMethod patch_convolution();

/// Winograd's F(4×4, 3×3), with a quarter of the multiplications.
ConvolutionMethod winograd_convolution();
/// Whether Winograd's method supports this convolution, and is faster than patches for it.
bool suits_winograd(const Window& window, int64_t filters);

}  // namespace edl
