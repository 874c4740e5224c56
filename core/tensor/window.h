#pragma once

#include <algorithm>
#include <cstdint>

namespace edl {

/// A square window that slides over images of [height, width, channels].
struct Window {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t padding = 0;  // Pixels added on every side.

  /// One window over all of an image's pixels.
  static Window over_all(int64_t pixels, int64_t channels) {
    return {1, pixels, channels, pixels, pixels};
  }

  [[nodiscard]] int64_t output_height() const { return positions(height); }
  [[nodiscard]] int64_t output_width() const { return positions(width); }
  [[nodiscard]] int64_t output_pixels() const { return output_height() * output_width(); }
  [[nodiscard]] int64_t image_floats() const { return height * width * channels; }

  /// Where the window starts for output row or column `position`. Negative in the padding.
  [[nodiscard]] int64_t start(int64_t position) const { return (position * stride) - padding; }

  [[nodiscard]] bool contains(int64_t row, int64_t column) const {
    return row >= 0 && row < height && column >= 0 && column < width;
  }

  [[nodiscard]] int64_t offset(int64_t image, int64_t row, int64_t column) const {
    return ((((image * height) + row) * width) + column) * channels;
  }

  /// Calls `visit(offset in the images, offset in the pooled images, tap)` for each pixel of each
  /// window of one image. `tap` counts a window's pixels from 0, leaving out the padding.
  template <typename Visit>
  void each_pair(int64_t image, const Visit& visit) const {
    const int64_t rows = output_height();
    const int64_t columns = output_width();
    int64_t pooled = image * rows * columns * channels;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column, pooled += channels) {
        const int64_t bottom = std::min(start(row) + size, height);
        const int64_t right = std::min(start(column) + size, width);
        int64_t tap = 0;
        for (int64_t y = std::max<int64_t>(start(row), 0); y < bottom; ++y) {
          for (int64_t x = std::max<int64_t>(start(column), 0); x < right; ++x) {
            visit(offset(image, y, x), pooled, tap++);
          }
        }
      }
    }
  }

 private:
  [[nodiscard]] int64_t positions(int64_t length) const {
    return (std::max<int64_t>(length + (2 * padding) - size, 0) / stride) + 1;
  }
};

}  // namespace edl
