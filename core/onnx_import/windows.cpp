// Sliding windows for importing ONNX's convolution and pooling nodes. `lengths` is an image's
// spatial shape, and `sizes` is the window's. edl's operations take only *planes* (2-D images), so
// 1-D and 3-D images are reshaped to planes and back.
#include "core/onnx_import/windows.h"

#include <algorithm>

namespace edl::onnx_import {

Shape spatial_shape(Var x) {
  require(x.rank() >= 3 && x.rank() <= 5,
          "needs one to three axes after the channels, but has " + dims_text(x.dims()));
  Shape shape;
  for (int axis = 2; axis < x.rank(); ++axis) shape.push_back(x.dim(axis).fixed());
  return shape;
}

// The window as the node's attributes state it, before `auto_pad` is applied.
WindowAxes declared_window(const Node& node, const Shape& lengths, const Shape& sizes) {
  constexpr int64_t limit = int64_t{1} << 24;
  const size_t rank = lengths.size();
  const Shape strides = node.integers("strides", Shape(rank, 1));
  const Shape dilations = node.integers("dilations", Shape(rank, 1));
  const Shape pads = node.integers("pads", Shape(2 * rank, 0));
  require(sizes.size() == rank && strides.size() == rank && dilations.size() == rank &&
              pads.size() == 2 * rank,
          "has a window whose axes are not those of its input");
  WindowAxes axes;
  for (size_t i = 0; i < rank; ++i) {
    require(std::min({lengths[i], sizes[i], strides[i], dilations[i]}) >= 1 &&
                std::min(pads[i], pads[i + rank]) >= 0 &&
                std::max({lengths[i], sizes[i], strides[i], dilations[i], pads[i],
                          pads[i + rank]}) <= limit,
            "has a length, size, stride, dilation or padding out of range");
    axes.push_back({lengths[i], sizes[i], strides[i], dilations[i], pads[i], pads[i + rank]});
  }
  return axes;
}

void split_padding(const Node& node, int64_t total, WindowAxis& axis) {
  const int64_t half = total >> 1;  // Rounds down even if `total` is negative.
  axis.padding_before = node.text("auto_pad", "") == "SAME_UPPER" ? half : total - half;
  axis.padding_after = total - axis.padding_before;
}

WindowAxes padded_window(const Node& node, const Shape& lengths, const Shape& sizes) {
  WindowAxes axes = declared_window(node, lengths, sizes);
  if (!node.text("auto_pad", "").starts_with("SAME")) return axes;
  for (WindowAxis& axis : axes) {
    const int64_t covered =
        ((ceil_div(axis.length, axis.stride) - 1) * axis.stride) + axis.dilated_size();
    split_padding(node, std::max<int64_t>(covered - axis.length, 0), axis);
  }
  return axes;
}

Var as_planes(Var channels_last) {
  const Var x = channels_last;
  if (x.rank() == 3) return ops::unsqueeze(x, 1);
  return x.rank() == 4 ? x : ops::reshape(x, {x.dim(0) * x.dim(1), x.dim(2), x.dim(3), x.dim(4)});
}

// Undoes `as_planes(source)` on the result of an operation on those planes.
Var from_planes(Var planes, Var source) {
  if (source.rank() == 3) return squeeze(planes, 1);
  if (source.rank() == 4) return planes;
  return ops::reshape(planes,
                      {source.dim(0), source.dim(1), planes.dim(1), planes.dim(2), planes.dim(3)});
}

// The window over a plane: its vertical axis, its horizontal axis and the groups of channels.
ops::WindowOptions plane_options(const WindowAxes& axes, int64_t groups) {
  return {axes.size() == 1 ? WindowAxis() : axes[axes.size() - 2], axes.back(), groups};
}

}  // namespace edl::onnx_import
