// Where a tensor's elements lie in its buffer. A `Size` may depend on the number of records in the
// minibatch, and `at(records)` evaluates it.
#include "core/ops/layout.h"

namespace edl {

TensorLayout TensorLayout::row_major(ElementType type, const Dims& dims) {
  TensorLayout layout{type, dims, dims};
  Size stride = 1;
  for (size_t axis = dims.size(); axis-- > 0; stride = stride * dims[axis]) {
    layout.strides[axis] = stride;
  }
  return layout;
}

bool TensorLayout::is_row_major() const {
  Size stride = 1;
  for (size_t axis = dims.size(); axis-- > 0; stride = stride * dims[axis]) {
    if (dims[axis] != 1 && strides[axis] != stride) return element_count(dims) == 0;
  }
  return true;
}

// Returns nothing if the reshape would need a copy. Neighbouring axes that are contiguous in memory
// form a run, and each new axis must lie within one run.
std::optional<TensorLayout> TensorLayout::reshaped(const Dims& shape) const {
  TensorLayout result = row_major(type, shape);
  result.offset = offset;
  if (is_row_major()) return result;

  size_t next = dims.size();  // The old axes from here on have been put into runs.
  Size left = 1;              // The part of the current run that no new axis has taken.
  Size stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (left == 1 && next > 0) {
      left = dims[--next];
      stride = strides[next];
    }
    while (next > 0 && (dims[next - 1] == 1 || strides[next - 1] == stride * left)) {
      left = left * dims[--next];
    }
    const std::optional<Size> rest = exact_quotient(left, shape[axis]);
    if (!rest) return {};
    result.strides[axis] = stride;
    stride = stride * shape[axis];
    left = *rest;
  }
  return result;
}

int64_t TensorLayout::offset_bytes(int64_t records) const {
  int64_t elements = 0;
  // `offset` is a list of terms, whose sum is the first element's index in the buffer.
  for (const Size term : offset) elements += term.at(records);
  return elements * element_bytes(type);
}

Tensor TensorLayout::tensor(std::byte* first, int64_t records) const {
  Tensor view{first, type, static_cast<int>(dims.size())};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    view.shape[axis] = dims[axis].at(records);
    view.strides[axis] = strides[axis].at(records);
  }
  return view;
}

Tensor broadcast_like(const Tensor& x, const Tensor& like) {
  Tensor view{x.data, x.type, like.rank, like.shape};
  for (int axis = 0; axis < x.rank; ++axis) {
    if (x.shape[axis] != 1) view.strides[like.rank - x.rank + axis] = x.strides[axis];
  }
  return view;
}

// Collapses the shape to three sizes: before `axis`, along it, and after it.
AlongAxis along_axis(const Tensor& x, int axis) {
  AlongAxis along{.length = x.shape[axis]};
  for (int i = 0; i < axis; ++i) along.outer *= x.shape[i];
  for (int i = axis + 1; i < x.rank; ++i) along.inner *= x.shape[i];
  return along;
}

}  // namespace edl
