// Imports the ONNX operators that rearrange or repeat a tensor's elements. A `Call` is one ONNX
// node: `call[i]` is its input i, and `call.sizes(i)` reads that input's elements as dimensions.
// A `Size` is an axis's length, which may be a multiple of the batch size.
#include <algorithm>

#include <fmt/core.h>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

Var reshape_to(const Call& call) {
  Dims dims = call.sizes(1);
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] == 0 && call.node.integer("allowzero", 0) == 0) dims[axis] = call[0].dim(axis);
  }
  const auto inferred_dim = std::ranges::find(dims, Size(-1));
  if (inferred_dim != dims.end()) {
    const std::optional<Size> rest =
        exact_quotient(element_count(call[0].dims()), element_count(dims) * -1);
    require(rest.has_value(),
            fmt::format("cannot give {} the shape {}", dims_text(call[0].dims()), dims_text(dims)));
    *inferred_dim = *rest;
  }
  return ops::reshape(call[0], dims);
}

Var flatten(const Call& call) {
  const int64_t axis = call.node.integer("axis", 1);
  return as_matrix(call[0], axis == call[0].rank() ? call[0].rank() : call[0].axis(axis));
}

Var squeeze_axes(const Call& call) {
  Var x = call[0];
  ops::Axes axes = checked_axes(call.integers(1, "axes"), x.rank());
  if (axes.empty()) {
    Dims dims = x.dims();
    std::erase(dims, Size(1));
    return ops::reshape(x, dims);
  }
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) x = squeeze(x, static_cast<int>(axis));
  return x;
}

Var unsqueeze_axes(const Call& call) {
  Var x = call[0];
  const Shape given = call.integers(1, "axes");
  require(given.size() <= max_rank, "adds too many axes");
  ops::Axes axes = checked_axes(given, x.rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) x = ops::unsqueeze(x, axis);
  return x;
}

Var permute(const Call& call) {
  ops::Axes reversed = axes_between(0, call[0].rank());
  std::ranges::reverse(reversed);
  return ops::transpose(call[0], call.node.integers("perm", reversed));
}

Var expand(const Call& call) {
  return ops::broadcast(call[0], broadcast_dims(call[0].dims(), call.sizes(1)));
}

Var tile(const Call& call) {
  Var x = call[0];
  const Dims repeats = call.sizes(1);
  require(std::ssize(repeats) == x.rank(), "needs a number of repeats for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Dims copies = x.dims();
    copies.insert(copies.begin() + axis, repeats[axis]);
    Dims joined = x.dims();
    joined[axis] = joined[axis] * repeats[axis];
    x = ops::reshape(ops::broadcast(ops::unsqueeze(x, axis), copies), joined);
  }
  return x;
}

Size divided(Size whole, Size parts) {
  const std::optional<Size> each = exact_quotient(whole, parts);
  require(each.has_value(),
          fmt::format("cannot divide {} by {}", size_text(whole), size_text(parts)));
  return *each;
}

Var depth_to_space(const Call& call) {
  const Var x = call[0];
  const Size block = call.node.integer("blocksize", 0);
  const Size depth = divided(x.dim(1), block * block);
  const Var moved =
      call.node.text("mode", "DCR") == "DCR"
          ? ops::transpose(ops::reshape(x, {x.dim(0), block, block, depth, x.dim(2), x.dim(3)}),
                           {0, 3, 4, 1, 5, 2})
          : ops::transpose(ops::reshape(x, {x.dim(0), depth, block, block, x.dim(2), x.dim(3)}),
                           {0, 1, 4, 2, 5, 3});
  return ops::reshape(moved, {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Var space_to_depth(const Call& call) {
  const Var x = call[0];
  const Size block = call.node.integer("blocksize", 0);
  const Size height = divided(x.dim(2), block);
  const Size width = divided(x.dim(3), block);
  const Var blocks = ops::reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  return ops::reshape(ops::transpose(blocks, {0, 3, 5, 1, 2, 4}),
                      {x.dim(0), x.dim(1) * block * block, height, width});
}

}  // namespace

Operators shape_operators() {
  return {
      {"Concat",
       [](const Call& call) {
         return ops::concatenate(call.all_inputs(), call.node.integer("axis", 0));
       }},
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Reshape", reshape_to},
      {"SpaceToDepth", space_to_depth},
      {"Squeeze", squeeze_axes},
      {"Tile", tile},
      {"Transpose", permute},
      {"Unsqueeze", unsqueeze_axes},
  };
}

}  // namespace edl::onnx_import
