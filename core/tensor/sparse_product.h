// A product that skips the zeros of its left matrix. About half of a ReLU's outputs and of their
// gradients are zero, as are dark pixels and most one-hot values.
#pragma once

#include "core/tensor/matrix.h"

namespace edl {

/// Estimates, from a sample of `a`, the time of `multiply_sparse` relative to a dense product's.
double sparse_cost(const Matrix& a, const Matrix& b);

/// Like `multiply`, except that a zero of `a` times an infinity of `b` is zero.
void multiply_sparse(const Matrix& a, const Matrix& b, float* result, Write write);

}  // namespace edl
