// Imports the ONNX operators that make tensors out of shapes and attributes, such as Constant,
// Range and Shape. `call[i]` is the operator's input i. `call.sizes(i)` and `call.number(i)` read
// that input's value at import time. A Size is count * batch_size^power, and its `fixed()`
// returns the count, or throws if the power is not 0.
#include <algorithm>
#include <cmath>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

Var from_stored_tensor(const Call& call, const StoredTensor& tensor) {
  return call.program().constant({tensor.type, dims_of(tensor.shape)}, *tensor.elements);
}

Var constant(const Call& call) {
  require(call.node.attributes.size() == 1, "needs exactly one value");
  const auto& [name, value] = *call.node.attributes.begin();
  if (value.tensor) return from_stored_tensor(call, *value.tensor);
  const bool is_integer = name.starts_with("value_int");
  require(is_integer || name.starts_with("value_float"), "holds something other than numbers");
  const int64_t count = is_integer ? std::ssize(value.integers) : std::ssize(value.reals);
  const Var list = is_integer ? ops::integers(call.program(), {count}, value.integers)
                              : ops::floats(call.program(), {count}, value.reals);
  const bool is_list = name.ends_with('s');  // `value_ints` or `value_floats`.
  return is_list ? list : squeeze(list, 0);
}

Var constant_of_shape(const Call& call) {
  const Attribute* value = call.node.find_attribute("value");
  const Var element = value && value->tensor
                          ? ops::reshape(from_stored_tensor(call, *value->tensor), {})
                          : ops::scalar(call.program(), 0);
  return ops::broadcast(element, call.sizes(0));
}

Size range_length(const Call& call) {
  if (call[0].type() == ElementType::float32 && call[1].constant_value()) {
    const double length = std::ceil((call.number(1) - call.number(0)) / call.number(2));
    require(length <= max_tensor_elements, "is too large");
    return static_cast<int64_t>(std::max(length, 0.0));
  }
  const Size span = call.value_as_size(1) - call.value_as_size(0);
  const Size step = call.value_as_size(2);
  require(step != 0, "has a step of 0");
  if (span == 0 || (span.count < 0) != (step.count < 0)) return 0;
  const std::optional<Size> exact = exact_quotient(span, step);
  return exact ? *exact : Size(span.fixed() / step.fixed()) + 1;
}

Var range(const Call& call) {
  const Var indices = ops::cast(ops::iota(call.program(), range_length(call)), call[0].type());
  return (indices * ops::reshape(call[2], {})) + ops::reshape(call[0], {});
}

Var shape_of_input(const Call& call) {
  const Dims& dims = call[0].dims();
  const int64_t rank = std::ssize(dims);
  const auto clamp_axis = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamp_axis(call.node.integer("start", 0));
  const int64_t end = std::max(start, clamp_axis(call.node.integer("end", rank)));
  return call.from_sizes(Dims(dims.begin() + start, dims.begin() + end));
}

Var size_of_input(const Call& call) {
  const Var list = call.from_sizes({element_count(call[0].dims())});
  const Var size = squeeze(list, 0);
  if (!list.constant_value()) {
    // A value that depends on the batch size is tracked as "probes": its constant values at a few
    // sample batch sizes.
    Probes probes = call.context.probes.at(list.id);
    for (Var& probe : probes) probe = squeeze(probe, 0);
    call.context.probes[size.id] = probes;
  }
  return size;
}

/// The column index minus the row index, for each position in the last two axes of `x`.
Var diagonal_numbers(Var x) {
  return ops::iota(*x.program, x.dim(-1)) - ops::unsqueeze(ops::iota(*x.program, x.dim(-2)), 1);
}

Var eye_like(const Call& call) {
  const Shape diagonal{call.node.integer("k", 0)};
  const Var ones =
      ops::equal(diagonal_numbers(call[0]), ops::integers(call.program(), {}, diagonal));
  return ops::cast(ones, element_type_of(call.node.integer("dtype", 0)).value_or(call[0].type()));
}

Var triangle(const Call& call) {
  const Var numbers = diagonal_numbers(call[0]);
  const Var edge = call.has(1) ? call[1] : ops::scalar_like(numbers, 0);
  const Var outside =
      call.node.integer("upper", 1) == 0 ? greater(numbers, edge) : ops::less(numbers, edge);
  return ops::where(outside, ops::scalar_like(call[0], 0), call[0]);
}

Var one_hot(const Call& call) {
  const Var given =
      ops::unsqueeze(ops::cast(call[0], ElementType::int64), call.node.integer("axis", -1));
  const int64_t depth = call.value_as_size(1).fixed();
  const Var classes = reshape_along_axis(ops::iota(call.program(), depth),
                                         given.axis(call.node.integer("axis", -1)), given.rank());
  const Var is_hot = ops::apply(Binary::maximum, ops::equal(given, classes),
                                ops::equal(given, classes - static_cast<double>(depth)));
  return ops::where(is_hot, slice_at_index(call[2], 0, 1), slice_at_index(call[2], 0, 0));
}

}  // namespace

Operators source_operators() {
  return {
      {"Constant", constant},  {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},   {"OneHot", one_hot},
      {"Range", range},        {"Shape", shape_of_input},
      {"Size", size_of_input}, {"Trilu", triangle},
  };
}

}  // namespace edl::onnx_import
