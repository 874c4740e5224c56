// Matrix products and convolutions of bfloat16 numbers (the upper 16 bits of a float), with sums in
// float32.
//
// Two neighbours along the summed axis are packed into the 32 bits of a float: a *pair*. The
// float32 kernels then move pairs as they move floats, and only the multiplication differs. A
// running sum adds a pair's second term before its first, as AVX-512's bfloat16 dot product does.
#pragma once

#include <bit>
#include <cstdint>

#include "core/tensor/convolution.h"

namespace edl {

/// The bits of the nearest bfloat16, with ties rounded to even. NaN stays NaN.
inline uint16_t bfloat16_bits(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t rounded = bits + 0x7FFFU + ((bits >> 16U) & 1U);
  const bool is_nan = static_cast<int32_t>(bits & 0x7FFFFFFFU) > 0x7F800000;
  return (is_nan ? bits | 0x400000U : rounded) >> 16U;
}

/// Writes the `bfloat16_bits` of each float to `to`. It is single-threaded.
void round_to_bfloat16(ConstFloats from, uint16_t* to);

/// The bfloat16 tensor `x` as pairs along `axis`, where a zero pads an odd length. The result is a
/// view of `x` if its memory already has that layout, and otherwise a copy in `scratch`.
[[nodiscard]] Tensor paired_along(int axis, const Tensor& x, Scratch& scratch);

/// Whether the functions below support this convolution, and would be faster than float32 on a CPU
/// with bfloat16 instructions.
[[nodiscard]] bool suits_bfloat16(const Convolution& convolution);

/// Convolves the row-major bfloat16 images `x` with `weights`. `convolution.weights` is not read.
void convolve_bfloat16(Convolution convolution, const Tensor& x, const Tensor& weights, Floats y,
                       Scratch& scratch);
/// The backward pass of `convolve_bfloat16`. It rounds the output's gradient to bfloat16 too.
void convolve_bfloat16_backward(Convolution convolution, const Tensor& x, const Tensor& weights,
                                ConstFloats y, const ConvolutionGradients& gradients,
                                Scratch& scratch);

}  // namespace edl
