// Imports the ONNX operators that combine the elements along axes. A `Call` is one ONNX node with
// its inputs, `call[0]` and so on, and a `Var` is a tensor in the graph being built.
// A slice is {axis, start, count, step}. `call.node.integer(name, default)` reads an attribute.
// An axis's size is `count` times a power of the batch size; `fixed()` requires a constant size.
#include <algorithm>
#include <cmath>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

// The reductions below keep each axis that they reduce, with size 1.

Var total(Var x, const ops::Axes& axes) {
  return axes.empty() ? x : ops::sum(x, axes, /*keep_axes=*/true);
}
Var sum_of_squares(Var x, const ops::Axes& axes) { return total(x * x, axes); }
Var log_of_sum(Var x, const ops::Axes& axes) { return ops::log(total(x, axes)); }
Var norm_1(Var x, const ops::Axes& axes) { return total(ops::apply(Function::abs, x), axes); }
Var norm_2(Var x, const ops::Axes& axes) {
  return sqrt_with_safe_gradient(sum_of_squares(x, axes));
}
Var average(Var x, const ops::Axes& axes) {
  return axes.empty() ? x : ops::mean(x, axes, /*keep_axes=*/true);
}

/// Fills each empty axis in `axes` with one `neutral` element, the reduction's identity.
Var fill_empty_axes(Var x, const ops::Axes& axes, double neutral) {
  for (const int64_t axis : axes) {
    if (x.dim(axis) != 0) continue;
    Dims dims = x.dims();
    dims[axis] = 1;
    x = ops::broadcast(ops::cast(ops::scalar(*x.program, neutral), x.type()), dims);
  }
  return x;
}

/// Negates `x`, so that its minimum becomes its maximum.
Var flipped(Var x) { return x.type() == ElementType::boolean ? ops::logical_not(x) : -x; }

Var greatest(Var x, const ops::Axes& axes) {
  if (axes.empty()) return x;
  return ops::max(fill_empty_axes(x, axes, x.type() == ElementType::boolean ? 0 : -INFINITY), axes,
                  /*keep_axes=*/true);
}

Var least(Var x, const ops::Axes& axes) { return flipped(greatest(flipped(x), axes)); }

Var log_of_exponentials(Var x, const ops::Axes& axes) {
  if (axes.empty()) return x;
  return ops::log_sum_exp(fill_empty_axes(x, axes, -INFINITY), axes, /*keep_axes=*/true);
}

/// Multiplies the two halves of each axis together until one element is left. Computed this way,
/// the product has the right gradient even where an element is zero.
Var product_along(Var x, const ops::Axes& axes) {
  x = fill_empty_axes(x, axes, 1);
  for (const int64_t axis : axes) {
    while (x.dim(axis) != 1) {
      const int64_t half = ceil_div(x.dim(axis).fixed(), 2);
      x = pad_axis(x, static_cast<int>(axis), /*before=*/0, /*after=*/x.dim(axis).count % 2,
                   ops::scalar_like(x, 1));
      x = ops::slice(x, {axis, 0, half}) * ops::slice(x, {axis, half, half});
    }
  }
  return x;
}

template <Var (*Reduce)(Var, const ops::Axes&)>
Var reduce(const Call& call) {
  const Var x = call[0];
  // The axes are input 1, or in older opsets an attribute.
  ops::Axes axes = checked_axes(call.integers(1, "axes"), x.rank());
  if (axes.empty() && call.node.integer("noop_with_empty_axes", 0) == 0)
    axes = axes_between(0, x.rank());
  const Var kept = Reduce(x, axes);
  if (call.node.integer("keepdims", 1) != 0) return kept;
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) dims.push_back(x.dim(axis));
  }
  return ops::reshape(kept, dims);
}

Var reversed_along(Var x, int64_t axis) {
  return ops::slice(x, {axis, x.dim(axis) - 1, x.dim(axis), -1});
}

Var index_of_greatest(const Call& call, Var x) {
  const int64_t axis = call.node.integer("axis", 0);
  const bool keep_axis = call.node.integer("keepdims", 1) != 0;
  if (call.node.integer("select_last_index", 0) == 0) return ops::argmax(x, axis, keep_axis);
  return static_cast<double>(x.dim(axis).fixed() - 1) -
         ops::argmax(reversed_along(x, axis), axis, keep_axis);
}

Var running_sum(const Call& call) {
  const int axis = call[0].axis(call.value_as_size(1).fixed());
  const bool is_reversed = call.node.integer("reverse", 0) != 0;
  Var x = is_reversed ? reversed_along(call[0], axis) : call[0];
  // Padding by 1 in front and cropping by 1 behind shifts the elements one place on.
  if (call.node.integer("exclusive", 0) != 0) x = pad_axis(x, axis, 1, -1, ops::scalar_like(x, 0));
  x = ops::cumulative_sum(x, axis);
  return is_reversed ? reversed_along(x, axis) : x;
}

ops::Axes image_axes(const Call& call) { return axes_between(2, call[0].rank()); }

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", [](const Call& call) { return index_of_greatest(call, call[0]); }},
      {"ArgMin", [](const Call& call) { return index_of_greatest(call, flipped(call[0])); }},
      {"CumSum", running_sum},
      {"GlobalAveragePool", [](const Call& call) { return average(call[0], image_axes(call)); }},
      {"GlobalMaxPool", [](const Call& call) { return greatest(call[0], image_axes(call)); }},
      {"ReduceL1", reduce<norm_1>},
      {"ReduceL2", reduce<norm_2>},
      {"ReduceLogSum", reduce<log_of_sum>},
      {"ReduceLogSumExp", reduce<log_of_exponentials>},
      {"ReduceMax", reduce<greatest>},
      {"ReduceMean", reduce<average>},
      {"ReduceMin", reduce<least>},
      {"ReduceProd", reduce<product_along>},
      {"ReduceSum", reduce<total>},
      {"ReduceSumSquare", reduce<sum_of_squares>},
  };
}

}  // namespace edl::onnx_import
