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
  std::array<PlaneView, most_tensors> views;  // The result, and then the operands.
};

using PlaneKernel = void (*)(const Plane& plane);

/// Calls `kernel` on planes that cover `tensors`, of which the first is the result. Columns are
/// adjacent in the result where they can be. If the first operand then is transposed, its rows are
/// adjacent where they can be. An element takes as long as moving `cost` floats.
void for_each_plane(std::initializer_list<const Tensor*> tensors, int64_t cost, PlaneKernel kernel);

}  // namespace edl
