// Cuts strided tensors of one shape into planes of two axes, so that an elementwise kernel is only
// a pair of loops.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "core/tensor/tensor.h"

namespace edl {

/// One tensor's part of a plane. Strides count elements.
struct PlaneView {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;

  template <typename Element>
  [[nodiscard]] Element* row(int64_t number) const {
    return reinterpret_cast<Element*>(data) + (number * row_stride);
  }
};

struct Plane {
  static constexpr int most_tensors = 4;

  int64_t rows;
  int64_t columns;
  std::array<PlaneView, most_tensors> views;  // The kernel's output, and then its operands.
};

using PlaneKernel = void (*)(const Plane& plane);

/// Calls `kernel` on planes that cover `tensors`: the output, and then the operands. Where
/// possible, the axes are chosen so that the output has a `column_stride` of 1 and a transposed
/// first operand has a `row_stride` of 1. Computing an element takes about as long as moving `cost`
/// floats, which decides whether threads are used.
void for_each_plane(std::initializer_list<const Tensor*> tensors, int64_t cost, PlaneKernel kernel);

}  // namespace edl
