// Elementwise kernels on tensors with any strides. All tensors of a call have one shape. A result
// may be an operand with the same strides.
#pragma once

#include <cstdint>

#include "core/tensor/tensor.h"

namespace edl {

/// Converts to the type of `to`. A float is cut towards zero and saturates, NaN gives the integer
/// 0, and anything but zero is true. Only floats become bfloat16, which becomes nothing else.
void copy_tensor(const Tensor& from, const Tensor& to);

enum class Binary : uint8_t {
  add,
  add_relu,  // max(a + b, 0), of floats.
  subtract,
  multiply,
  divide,     // Integers are cut towards zero. A division of integers by zero gives 0.
  remainder,  // Has the sign of b. An integer's remainder by zero is 0.
  power,      // Of floats, with C's special cases.
  maximum,    // NaN if either is.
  minimum,
  equal,  // Comparisons give booleans.
  less,
  less_or_equal,
};

constexpr bool is_comparison(Binary operation) { return operation >= Binary::equal; }

/// `a` and `b` have one type. Integers wrap around.
void apply_binary(Binary operation, const Tensor& a, const Tensor& b, const Tensor& result);

/// result = condition ? a : b
void select_where(const Tensor& condition, const Tensor& a, const Tensor& b, const Tensor& result);

}  // namespace edl
