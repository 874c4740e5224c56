// core/tensor: the kernels. They work on memory that the caller owns, and only they know the
// instruction set. A kernel's result depends only on its operands and their shapes, never on the
// threads, the CPU or an address. One record's result does not depend on the records beside it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace edl {

using Floats = std::span<float>;
using ConstFloats = std::span<const float>;

/// A boolean is stored as the float 0 or 1, so that masks share the float kernels. Only the
/// operands of matrix products and convolutions are ever bfloat16.
enum class ElementType : uint8_t { float32, int64, boolean, bfloat16 };

constexpr int64_t element_bytes(ElementType type) {
  if (type == ElementType::bfloat16) return 2;
  return type == ElementType::int64 ? 8 : 4;
}

inline constexpr int max_rank = 8;

/// A view of elements. A stride counts elements. It is 0 along a broadcast axis, and may be
/// negative. An axis may have the size 0.
struct Tensor {
  std::byte* data = nullptr;
  ElementType type = ElementType::float32;
  int rank = 0;
  std::array<int64_t, max_rank> shape{};
  std::array<int64_t, max_rank> strides{};

  [[nodiscard]] int64_t count() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
    return count;
  }

  /// The elements of a row-major tensor without gaps. Empty if the tensor has no memory.
  template <typename Element>
  [[nodiscard]] std::span<Element> elements() const {
    return {reinterpret_cast<Element*>(data), data == nullptr ? 0 : static_cast<size_t>(count())};
  }
  [[nodiscard]] Floats floats() const { return elements<float>(); }
};

/// A row-major tensor viewed as [outer, length, inner], for a kernel that works along `length`.
struct AlongAxis {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace edl
