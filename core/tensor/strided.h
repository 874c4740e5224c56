// Elementwise kernels on tensors with any strides. All tensors of a call have the same shape. A
// kernel may work in place: its result may share an operand's memory if their strides are equal.
#pragma once

#include <cstdint>

#include "core/tensor/tensor.h"

namespace edl {

/// Converts to the type of `to`. Converting a float to an integer truncates and saturates, and NaN
/// gives 0. Any nonzero value becomes true. Only floats convert to bfloat16, and bfloat16 converts
/// to no other type.
void copy_tensor(const Tensor& from, const Tensor& to);

enum class Binary : uint8_t {
  add,
  add_relu,  // max(a + b, 0), of floats.
  subtract,
  multiply,
  divide,     // Integer division truncates. A division of integers by zero gives 0.
  remainder,  // Has the sign of b. An integer's remainder by zero is 0.
  power,      // Of floats, with C's special cases.
  maximum,    // NaN if either operand is NaN.
  minimum,
  equal,  // Comparisons give booleans.
  less,
  less_or_equal,
};

constexpr bool is_comparison(Binary operation) { return operation >= Binary::equal; }

/// `a` and `b` have the same type. Integers wrap around on overflow.
void apply_binary(Binary operation, const Tensor& a, const Tensor& b, const Tensor& result);

/// result = condition ? a : b
void select_where(const Tensor& condition, const Tensor& a, const Tensor& b, const Tensor& result);

}  // namespace edl
