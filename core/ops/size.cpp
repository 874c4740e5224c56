// Arithmetic on tensor sizes that may grow with the minibatch. A `Size` stands for
// count · records^records_power, where `records` is the minibatch size. A power of 0 is a fixed
// size, and the constant `batch_size` is `records` itself. `Dims` is a shape made of Sizes.
#include "core/ops/size.h"

#include <algorithm>

#include <fmt/core.h>

namespace edl {

int64_t Size::fixed() const {
  if (!is_fixed()) throw OperandError("needs a fixed size, but has " + size_text(*this));
  return count;
}

Size operator*(Size a, Size b) {
  constexpr int max_power = 16;
  int64_t count = 0;
  if (__builtin_mul_overflow(a.count, b.count, &count) ||
      a.records_power + b.records_power > max_power) {
    throw OperandError("is too large");
  }
  return {count, a.records_power + b.records_power};
}

Size operator+(Size a, Size b) {
  if (a.records_power != b.records_power && a.count != 0 && b.count != 0) {
    throw OperandError(
        fmt::format("would have the size {} + {}, but a size must be fixed or a "
                    "multiple of the number of records",
                    size_text(a), size_text(b)));
  }
  int64_t count = 0;
  if (__builtin_add_overflow(a.count, b.count, &count)) throw OperandError("is too large");
  return {count, std::max(a.records_power, b.records_power)};
}

Size operator-(Size a, Size b) { return a + (b * -1); }

std::optional<Size> exact_quotient(Size a, Size b) {
  if (b == -1) return a * b;
  if (b.count == 0 || a.count % b.count != 0 || (a.records_power < b.records_power && a.count != 0))
    return {};
  return Size(a.count / b.count, a.records_power - b.records_power);
}

Dims dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

Dims with_batch_axis(const Shape& shape) {
  Dims dims = dims_of(shape);
  dims.insert(dims.begin(), batch_size);
  return dims;
}

// The shape of one record: `dims` without its batch axis.
Shape record_shape(const Dims& dims) {
  if (dims.empty() || dims[0] != batch_size) {
    throw OperandError(
        fmt::format("gives {}, whose first axis is not the records", dims_text(dims)));
  }
  Shape shape;
  for (size_t axis = 1; axis < dims.size(); ++axis) shape.push_back(dims[axis].fixed());
  return shape;
}

Size element_count(const Dims& dims) {
  Size count = 1;
  for (const Size size : dims) count = count * size;
  return count;
}

Dims broadcast_dims(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_dims(b, a);
  Dims dims = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    Size& size = dims[a.size() - b.size() + axis];
    if (size == 1) size = b[axis];
    if (b[axis] != 1 && b[axis] != size) {
      throw OperandError(fmt::format("cannot broadcast {} with {}", dims_text(a), dims_text(b)));
    }
  }
  return dims;
}

std::string size_text(Size size) {
  std::string text = size.count == 1 && !size.is_fixed() ? "" : std::to_string(size.count);
  for (int i = 0; i < size.records_power; ++i) text += text.empty() ? "records" : "·records";
  return text;
}

std::string dims_text(const Dims& dims) {
  std::string text;
  for (const Size size : dims) text += (text.empty() ? "" : ", ") + size_text(size);
  return '[' + text + ']';
}

}  // namespace edl
