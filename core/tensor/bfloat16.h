// Products of bfloat16 numbers, which are the upper halves of floats, with sums in float32.
//
// Two numbers that follow each other in a product's sum are packed into the 32 bits of a float: a
// pair. The kernels for floats then move pairs as they move floats, and multiply them in a way of
// their own. A chain takes a pair's second term before its first, as AVX-512's instruction does.
#pragma once

#include <bit>
#include <cstdint>

#include "core/tensor/convolution.h"

namespace edl {

/// The bits of the nearest bfloat16, which in a tie are even. NaN stays NaN.
inline uint16_t bfloat16_bits(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t rounded = bits + 0x7FFFU + ((bits >> 16U) & 1U);
  const bool is_nan = static_cast<int32_t>(bits & 0x7FFFFFFFU) > 0x7F800000;
  return (is_nan ? bits | 0x400000U : rounded) >> 16U;
}

/// Uses one thread.
void round_to_bfloat16(ConstFloats from, uint16_t* to);

/// The bfloat16 tensor `x` as pairs along `axis`, where a zero completes an odd length. The result
/// is a view of `x` if the pairs lie there already, and otherwise takes a block of `scratch`.
[[nodiscard]] Tensor paired_along(int axis, const Tensor& x, Scratch& scratch);

/// Whether the functions below take this convolution, and a CPU with bfloat16 gains by them.
[[nodiscard]] bool suits_bfloat16(const Convolution& convolution);

/// `convolve`, for row-major bfloat16 images and weights. `convolution.weights` is not read.
void convolve_bfloat16(Convolution convolution, const Tensor& x, const Tensor& weights, Floats y,
                       Scratch& scratch);
/// `convolve_backward` for the same operands. It rounds the output's gradient to bfloat16 too.
void convolve_bfloat16_backward(Convolution convolution, const Tensor& x, const Tensor& weights,
                                ConstFloats y, const ConvolutionGradients& gradients,
                                Scratch& scratch);

}  // namespace edl
