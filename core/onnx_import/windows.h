// What convolutions and pools share. ONNX's images are [images, channels, one to three axes], and
// the primitives' are [images, height, width, channels].
#pragma once

#include <vector>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {

using WindowAxes = std::vector<WindowAxis>;

/// The sizes of an image's axes, or of a convolution's window.
Shape spatial_shape(Var x);
/// The strides, dilations and explicit padding in a node's attributes.
WindowAxes declared_window(const Node& node, const Shape& lengths, const Shape& sizes);
/// The same with `auto_pad` applied.
WindowAxes padded_window(const Node& node, const Shape& lengths, const Shape& sizes);
/// Shares padding between both ends, as `auto_pad` says.
void share_padding(const Node& node, int64_t total, WindowAxis& axis);

/// A line becomes an image of one row, and a volume an image for each place of its first axis.
Var as_planes(Var channels_last);
/// The reverse, for planes that a primitive made of `source`.
Var from_planes(Var planes, Var source);
ops::WindowOptions plane_options(const WindowAxes& axes, int64_t groups = 1);

}  // namespace edl::onnx_import
