// The sliding window of a convolution or a pooling over images of [records, height, width,
// channels]. `down` is the vertical axis, and `across` the horizontal. Along each, `length` is the
// image's extent, and `size` is the kernel's.
#include "core/ops/windows.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/ops/primitive.h"

namespace edl::ops {

void check_window(const Window& window) {
  constexpr int64_t limit = int64_t{1} << 24;
  for (const WindowAxis& axis : {window.down, window.across}) {
    if (std::min({axis.length, axis.size, axis.stride, axis.dilation, window.channels}) < 1 ||
        std::min(axis.padding_before, axis.padding_after) < 0 ||
        std::max({axis.size, axis.stride, axis.dilation, axis.padding_before, axis.padding_after}) >
            limit ||
        axis.length > max_tensor_elements) {
      throw OperandError("has an empty image, or a size, stride, dilation or padding out of range");
    }
  }
  // A convolution makes a padded copy of its image. The graph's memory planning does not count that
  // copy, so its size is bounded here.
  const auto padded = [](const WindowAxis& axis) {
    return axis.padding_before + axis.length + axis.padding_after;
  };
  const int64_t floats =
      element_count(Dims{padded(window.down), padded(window.across), window.channels}).count;
  if (floats > 4 * limit && floats / 4 > window.image_floats()) {
    throw OperandError("has padding that is far larger than its image");
  }
  if (!window.down.fits() || !window.across.fits()) {
    throw OperandError(fmt::format("has a window of {}×{}, which is larger than its image",
                                   window.down.dilated_size(), window.across.dilated_size()));
  }
}

Window window_over(Var x, const WindowOptions& options) {
  require_floats({x});
  if (x.rank() != 4) throw OperandError("needs images, but has " + dims_text(x.dims()));
  // `fixed` throws for a dimension that grows with the minibatch.
  Window window{options.down, options.across, x.dim(3).fixed()};
  window.down.length = x.dim(1).fixed();
  window.across.length = x.dim(2).fixed();
  check_window(window);
  return window;
}

Dims window_result(Var x, const Window& window, int64_t channels) {
  return {x.dim(0), window.down.positions(), window.across.positions(), channels};
}

OnnxAttributes window_attributes(const Window& window) {
  const WindowAxis& down = window.down;
  const WindowAxis& across = window.across;
  OnnxAttributes attributes = {{"kernel_shape", Shape{down.size, across.size}},
                               {"strides", Shape{down.stride, across.stride}},
                               {"pads", Shape{down.padding_before, across.padding_before,
                                              down.padding_after, across.padding_after}}};
  if (down.dilation != 1 || across.dilation != 1) {
    attributes.emplace_back("dilations", Shape{down.dilation, across.dilation});
  }
  return attributes;
}

}  // namespace edl::ops
