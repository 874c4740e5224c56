// The settings of the layers that slide a window over an image. Each is one number, or a list of
// [height, width].
#pragma once

#include <vector>

#include "core/layers/common.h"

namespace edl {

/// `size` and `stride` with these defaults, `dilation` and `padding`. Stride 0 means the size.
std::vector<Param> window_settings(int64_t size, int64_t stride);

/// The first input's [height, width, channels].
Shape image_shape(const LayerScope& scope);
ops::WindowOptions window_of(const LayerScope& scope);

}  // namespace edl
