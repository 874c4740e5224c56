// Works out which pixels lie under which taps (kernel elements) of a convolution or pooling window.
// A `WindowAxis` has a `length` in pixels and a `size` in taps, and gives `positions()` outputs.
#pragma once

#include <cstdint>
#include <numeric>

#include "core/base/shape.h"
#include "core/tensor/window.h"

namespace edl {

/// The taps along one axis of a window that lie on the image, and not on its padding.
struct TapsInside {
  int64_t first_tap;
  int64_t first_pixel;
  int64_t count;
};

/// `position` is the output pixel that the window computes.
inline TapsInside taps_inside(const WindowAxis& axis, int64_t position) {
  const int64_t start = axis.start(position);
  const auto taps_before = [&](int64_t pixel) {
    if (pixel <= start) return int64_t{0};
    return pixel - start >= axis.dilated_size() ? axis.size
                                                : ceil_div(pixel - start, axis.dilation);
  };
  const int64_t skipped = taps_before(0);
  return {skipped, start + (skipped * axis.dilation), taps_before(axis.length) - skipped};
}

/// The input pixels `first`, `first + stride`, ... along one axis of a convolution. They all meet
/// the same taps, so their gradient is a convolution of the output's gradient with those taps in
/// reverse order.
struct StridePhase {
  StridePhase(const WindowAxis& axis, int64_t first_pixel)
      : first(first_pixel), tap_step(axis.stride / std::gcd(axis.stride, axis.dilation)) {
    const auto distance = [&](int64_t tap) {
      return first + axis.padding_before - (tap * axis.dilation);
    };
    int64_t tap = axis.size - 1;
    while (tap >= 0 && distance(tap) % axis.stride != 0) --tap;
    window = {.length = axis.positions(), .size = 0};
    if (tap >= 0) {
      last_tap = tap;
      window.size = (tap / tap_step) + 1;
      window.dilation = axis.dilation * tap_step / axis.stride;
      window.padding_before = -distance(tap) / axis.stride;
    }
    const int64_t pixels = ceil_div(axis.length - first, axis.stride);
    window.padding_after =
        pixels - 1 + window.dilated_size() - window.padding_before - window.length;
  }

  int64_t first;
  int64_t tap_step;  // The distance between the taps that these pixels meet.
  int64_t last_tap = 0;
  WindowAxis window;  // Slides over the output's gradient.
};

}  // namespace edl
