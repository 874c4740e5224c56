// Where a tensor's elements lie in its buffer, for any number of records.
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
  std::vector<Size> offset;  // The first element's place is the sum of these.

  static TensorLayout row_major(ElementType type, const Dims& dims);

  /// Whether the elements follow each other without gaps, from wherever the first one lies.
  [[nodiscard]] bool is_row_major() const;
  /// The same elements as `shape`. Nothing if no strides can describe that.
  [[nodiscard]] std::optional<TensorLayout> reshaped(const Dims& shape) const;

  [[nodiscard]] int64_t offset_bytes(int64_t records) const;
  /// The tensor whose first element is at `first`. The caller has added `offset_bytes` already.
  [[nodiscard]] Tensor tensor(std::byte* first, int64_t records) const;

  bool operator==(const TensorLayout&) const = default;
};

/// `x` with the shape of `like`, which it broadcasts to.
Tensor broadcast_like(const Tensor& x, const Tensor& like);
/// A row-major tensor, seen from one of its axes.
AlongAxis along_axis(const Tensor& x, int axis);

}  // namespace edl
