// Where a tensor's elements lie in its buffer, for any batch size, which is called `records`. A
// `Size` may depend on the batch size, and `Dims` is a list of Sizes.
#pragma once

#include <optional>
#include <vector>

#include "core/ops/size.h"
#include "core/tensor/tensor.h"

namespace edl {

struct TensorLayout {
  ElementType type = ElementType::float32;
  Dims dims;
  Dims strides;
  std::vector<Size> offset;  // Terms whose sum is the first element's index in the buffer.

  static TensorLayout row_major(ElementType type, const Dims& dims);

  /// Whether the elements follow each other without gaps, from wherever the first one lies.
  [[nodiscard]] bool is_row_major() const;
  /// A layout of the same elements with the shape `shape`, or nothing if no strides can express it.
  [[nodiscard]] std::optional<TensorLayout> reshaped(const Dims& shape) const;

  [[nodiscard]] int64_t offset_bytes(int64_t records) const;
  /// The tensor whose first element is at `first`. The caller has added `offset_bytes` already.
  [[nodiscard]] Tensor tensor(std::byte* first, int64_t records) const;

  bool operator==(const TensorLayout&) const = default;
};

/// `x`, broadcast to the shape of `like`.
Tensor broadcast_like(const Tensor& x, const Tensor& like);
/// A row-major tensor's shape collapsed to three sizes: before `axis`, along it, and after it.
AlongAxis along_axis(const Tensor& x, int axis);

}  // namespace edl
