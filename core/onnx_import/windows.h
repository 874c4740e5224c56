// Sliding windows for importing ONNX's convolution and pooling nodes. ONNX's images are [images,
// channels, 1 to 3 spatial axes], while edl's operations take [images, height, width, channels].
#pragma once

#include <vector>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {

using WindowAxes = std::vector<WindowAxis>;

/// The sizes of the spatial axes of an ONNX image, or of a convolution's weights.
Shape spatial_shape(Var x);
/// The window with the strides, dilations and explicit padding in a node's attributes. `lengths`
/// is the image's spatial shape, and `sizes` is the window's.
WindowAxes declared_window(const Node& node, const Shape& lengths, const Shape& sizes);
/// `declared_window` with the node's `auto_pad` applied.
WindowAxes padded_window(const Node& node, const Shape& lengths, const Shape& sizes);
/// Divides `total` padding between the two ends of `axis`, by the node's `auto_pad`.
void split_padding(const Node& node, int64_t total, WindowAxis& axis);

/// Reshapes to planes (2-D images). A 1-D image becomes a plane of one row, and a 3-D image one
/// plane for each index of its first spatial axis.
Var as_planes(Var channels_last);
/// Undoes `as_planes(source)` on the result of an operation on those planes.
Var from_planes(Var planes, Var source);
/// The window's last two axes, for an operation on planes. `groups` is the number of channel groups
/// in a grouped convolution.
ops::WindowOptions plane_options(const WindowAxes& axes, int64_t groups = 1);

}  // namespace edl::onnx_import
