// The settings of the layers that slide a window over an image. A setting is one number, or a list
// [height, width].
#pragma once

#include <vector>

#include "core/layers/common.h"

namespace edl {

/// Declares the settings `size`, `stride`, `dilation` and `padding`. The arguments are the defaults
/// of the first two. A stride of 0 means a stride equal to the window's size.
std::vector<Param> window_settings(int64_t size, int64_t stride);

/// `scope` is the layer being built. Returns its first input's shape: [height, width, channels].
Shape image_shape(const LayerScope& scope);
/// The window that the layer's settings describe. Refuses one that is larger than the image.
ops::WindowOptions window_of(const LayerScope& scope);

}  // namespace edl
