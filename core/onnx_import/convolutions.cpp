// Imports ONNX's Conv and ConvTranspose with one to three spatial axes. edl convolves only planes
// (2-D images, channels last), so a 3-D convolution is a sum of 2-D ones, one for each depth index
// of the window. `call[0]`, `call[1]` and `call[2]` are the node's image, weights and bias.
// A WindowAxis has the image's `length` and the window's `size` along one axis.
// `as_planes` reshapes a 1-D or 3-D image to planes, and `from_planes` reshapes the result back.
#include <algorithm>

#include "core/onnx_import/windows.h"

namespace edl::onnx_import {
namespace {

/// Transposes weights from [a, b, window...] to [window..., b, a], where a and b are the channel
/// axes. A 1-D window becomes a 2-D window of one row.
Var window_first(Var weights) {
  ops::Axes order = axes_between(2, weights.rank());
  order.insert(order.end(), {1, 0});
  const Var moved = ops::transpose(weights, order);
  return moved.rank() == 3 ? ops::unsqueeze(moved, 0) : moved;
}

/// `depth` is the window along the first spatial axis, and `options` along the other two.
Var convolve_volume(Var x, Var weights, const WindowAxis& depth,
                    const ops::WindowOptions& options) {
  require(depth.fits(), "has a window that is larger than its input");
  x = pad_axis(x, 1, depth.padding_before, depth.padding_after, ops::scalar_like(x, 0));
  Var y;
  for (int64_t tap = 0; tap < depth.size; ++tap) {
    const Var slices = ops::slice(x, {1, tap * depth.dilation, depth.positions(), depth.stride});
    const Var part = from_planes(
        ops::convolution(as_planes(slices), slice_at_index(weights, 0, tap), {}, options), slices);
    y = y ? y + part : part;
  }
  return y;
}

Var convolve(const Call& call) {
  const WindowAxes axes = padded_window(call.node, spatial_shape(call[0]), spatial_shape(call[1]));
  const ops::WindowOptions options = plane_options(axes, call.node.integer("group", 1));
  const Var x = ops::move_axis(call[0], 1, -1);
  const Var weights = window_first(call[1]);
  Var bias = call.has(2) ? call[2] : Var();
  // PyTorch's dynamo exporter writes zeros for a missing bias.
  const auto is_zero = [](float value) { return value == 0; };
  if (bias && bias.constant_value() &&
      std::ranges::all_of(bias.constant_value()->floats(), is_zero))
    bias = {};
  if (axes.size() < 3) {
    return ops::move_axis(from_planes(ops::convolution(as_planes(x), weights, bias, options), x),
                          -1, 1);
  }
  const Var y = convolve_volume(x, weights, axes[0], options);
  return ops::move_axis(bias ? y + bias : y, -1, 1);
}

/// The length of a transposed convolution's output along `axis`, before any padding is cut off.
int64_t uncropped_length(const WindowAxis& axis) {
  return ((axis.length - 1) * axis.stride) + axis.dilated_size();
}

/// The window of a transposed convolution. Each axis's padding is what is cut from the output's
/// ends, and is negative where zeros are added. Sums go through `Size`, which checks for overflow.
WindowAxes transposed_window(const Call& call) {
  // Unlike `padded_window`, this ignores the attribute `auto_pad`, which the loop below applies.
  WindowAxes axes = declared_window(call.node, spatial_shape(call[0]), spatial_shape(call[1]));
  const Shape extra = call.node.integers("output_padding", Shape(axes.size(), 0));
  const Shape wanted = call.node.integers("output_shape");
  require(extra.size() == axes.size() && (wanted.empty() || wanted.size() == axes.size()),
          "has an output whose axes are not those of its input");
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    if (!wanted.empty() || call.node.text("auto_pad", "").starts_with("SAME")) {
      const Size length = wanted.empty() ? axis.length * axis.stride : wanted[i];
      // Divides the excess length between the two ends of the axis.
      split_padding(call.node, (Size(uncropped_length(axis)) + extra[i] - length).count, axis);
    }
    axis.padding_after = (Size(axis.padding_after) - extra[i]).count;
  }
  return axes;
}

Var convolve_transposed(const Call& call) {
  const WindowAxes axes = transposed_window(call);
  WindowAxes uncropped = axes;
  for (WindowAxis& axis : uncropped) {
    axis = {uncropped_length(axis), axis.size, axis.stride, axis.dilation};
  }
  const Var x = ops::move_axis(call[0], 1, -1);
  const Var weights = window_first(call[1]);
  const auto upsample = [&](Var weights_2d) {
    const ops::WindowOptions options = plane_options(uncropped, call.node.integer("group", 1));
    return from_planes(ops::transposed_convolution(as_planes(x), weights_2d, options), x);
  };
  Var y = axes.size() < 3 ? upsample(weights) : Var();
  for (int64_t tap = 0; axes.size() == 3 && tap < axes[0].size; ++tap) {
    const Var depths =
        (ops::iota(call.program(), axes[0].length) * static_cast<double>(axes[0].stride)) +
        static_cast<double>(tap * axes[0].dilation);
    const Var part =
        ops::scatter_add(upsample(slice_at_index(weights, 0, tap)), depths, 1, uncropped[0].length);
    y = y ? y + part : part;
  }
  for (int i = 0; i < std::ssize(axes); ++i) {  // A negative amount makes `pad_axis` crop.
    y = pad_axis(y, i + 1, (Size(axes[i].padding_before) * -1).count,
                 (Size(axes[i].padding_after) * -1).count, ops::scalar_like(y, 0));
  }
  return ops::move_axis(call.has(2) ? y + call[2] : y, -1, 1);
}

}  // namespace

Operators convolution_operators() {
  return {{"Conv", convolve}, {"ConvTranspose", convolve_transposed}};
}

}  // namespace edl::onnx_import
