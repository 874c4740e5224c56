#pragma once

#include <cstdint>

namespace edl {

/// How a convolution's or pooling's window slides along one axis of an image.
struct WindowAxis {
  int64_t length = 1;  // The image's pixels along this axis.
  int64_t size = 1;    // The window's taps along this axis.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding_before = 0;
  int64_t padding_after = 0;

  /// The pixels from the window's first tap to its last.
  [[nodiscard]] int64_t dilated_size() const { return (dilation * (size - 1)) + 1; }
  [[nodiscard]] bool fits() const {
    return dilated_size() <= padding_before + length + padding_after;
  }
  /// The output's length along this axis.
  [[nodiscard]] int64_t positions() const {
    return ((padding_before + length + padding_after - dilated_size()) / stride) + 1;
  }
  /// The pixel under the window's first tap. Negative in the padding.
  [[nodiscard]] int64_t start(int64_t position) const {
    return (position * stride) - padding_before;
  }
};

/// A window that slides over images of [height, width, channels].
struct Window {
  WindowAxis down;
  WindowAxis across;
  int64_t channels = 0;

  [[nodiscard]] int64_t image_floats() const { return down.length * across.length * channels; }
  [[nodiscard]] int64_t output_pixels() const { return down.positions() * across.positions(); }
};

}  // namespace edl
