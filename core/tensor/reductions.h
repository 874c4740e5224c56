// Kernels along one axis of a row-major tensor. The order in which a sum adds its terms depends
// only on their number, so results are reproducible. An AlongAxis views a tensor as
// [outer, length, inner], where `length` is the axis.
#pragma once

#include <cstdint>

#include "core/tensor/scratch.h"

namespace edl {

/// [rows, length] -> [rows]
void sum_rows(ConstFloats x, int64_t length, Floats sums);
/// [outer, length, inner] -> [outer, inner]. Adds the terms in a different order than `sum_rows`.
void sum_columns(AlongAxis axis, ConstFloats x, Floats sums, Scratch& scratch);
void sum_integers(AlongAxis axis, std::span<const int64_t> x, std::span<int64_t> sums);

/// [outer, length, inner] -> [outer, inner], of any type. The length is at least 1. `positions`
/// gets the index of each maximum's first occurrence. Either result is skipped if its `data` is
/// null. NaN counts as the greatest float.
void find_maxima(AlongAxis axis, const Tensor& x, const Tensor& maxima, const Tensor& positions);

/// Running sums of floats or integers, each including its own element.
void cumulative_sums(AlongAxis axis, const Tensor& x, const Tensor& sums);

/// The softmax, or its logarithm, of each row of `width` floats. Both kernels can work in place:
/// `y` may be `x`, and `dx` may be `dy`.
void softmax_rows(ConstFloats x, int64_t width, bool logarithm, Floats y);
void softmax_backward(ConstFloats y, ConstFloats dy, int64_t width, bool logarithm, Floats dx);

/// [outer, length, inner] -> [outer, indices, inner], of any type. An index lies in
/// [-length, length), and a negative one counts from the end.
void gather_along(AlongAxis axis, const Tensor& x, std::span<const int64_t> indices,
                  const Tensor& y);
/// The reverse of `gather_along` for floats: zeros `sums`, and adds each row in the indices' order.
void scatter_add_along(AlongAxis axis, ConstFloats rows, std::span<const int64_t> indices,
                       Floats sums);

}  // namespace edl
