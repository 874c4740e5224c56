// Cuts images into the tiles of Winograd's method. Rows of tiles are numbered across all images.
// An input tile is `input_side` (6) pixels square, so it has `points` (36) pixels. An output tile
// is `output_side` (4) pixels square. `down` is the vertical axis, and `across` the horizontal.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/shape.h"
#include "core/tensor/scratch.h"
#include "core/tensor/window.h"
#include "core/tensor/winograd.h"

namespace edl::winograd {

/// The tiles of either the input or the output images.
class Tiling {
 public:
  static Tiling of_input(const Window& window) {
    return {window,
            // An axis is {image length, tile size, stride, dilation, padding before}.
            {window.down.length, input_side, output_side, 1, window.down.padding_before},
            {window.across.length, input_side, output_side, 1, window.across.padding_before},
            window.channels};
  }
  static Tiling of_output(const Window& window, int64_t filters) {
    return {window,
            {window.down.positions(), output_side, output_side},
            {window.across.positions(), output_side, output_side},
            filters};
  }

  [[nodiscard]] int64_t channels() const { return tile_.channels; }
  [[nodiscard]] int64_t rows_per_image() const { return rows_; }
  [[nodiscard]] int64_t columns() const { return columns_; }

  /// The length, in floats, of the prefix of the images that the first `rows` rows of tiles touch.
  [[nodiscard]] int64_t floats_reached(int64_t rows) const {
    if (rows == 0) return 0;
    const int64_t pixel_rows = std::clamp<int64_t>(
        tile_.down.start((rows - 1) % rows_) + tile_.down.size, 0, tile_.down.length);
    return ((rows - 1) / rows_ * tile_.image_floats()) + (pixel_rows * pixel_row_floats());
  }

  /// Pointers to a tile's pixels. A pixel past the image's edge gets the pointer `outside`.
  template <typename Float>
  std::array<Float*, points> pixels(Float* images, int64_t row, int64_t column,
                                    Float* outside) const {
    const int64_t side = tile_.down.size;
    const int64_t top = tile_.down.start(row % rows_);
    const int64_t left = tile_.across.start(column);
    Float* image = images + (row / rows_ * tile_.image_floats());
    const bool inside = contains(top, left) && contains(top + side - 1, left + side - 1);
    std::array<Float*, points> result;  // An output tile leaves the later entries unset.
    Float** next = result.data();
    for (int64_t y = top; y < top + side; ++y) {
      int64_t offset = (y * pixel_row_floats()) + (left * tile_.channels);
      for (int64_t x = left; x < left + side; ++x, offset += tile_.channels) {
        *next++ = inside || contains(y, x) ? image + offset : outside;
      }
    }
    return result;
  }

  /// Prefetches one tile's worth of the pixels that lie two rows of tiles ahead. Reading a tile
  /// hops between the rows of an image, a pattern that the CPU's own prefetcher does not follow.
  [[gnu::always_inline]] void prefetch(ConstFloats images, int64_t row, int64_t column) const {
    const int64_t begin = (((row + 2) * columns_) + column) * floats_per_tile_;
    const int64_t end = std::min(begin + floats_per_tile_, std::ssize(images));
    // `lanes` is 16, the number of floats in a cache line.
    for (int64_t i = begin; i < end; i += lanes) __builtin_prefetch(&images[i], 0, 2);
  }

 private:
  Tiling(const Window& window, const WindowAxis& down, const WindowAxis& across, int64_t channels)
      : tile_{down, across, channels},
        rows_(ceil_div(window.down.positions(), output_side)),
        columns_(ceil_div(window.across.positions(), output_side)),
        floats_per_tile_(tile_.image_floats() / (rows_ * columns_)) {}

  [[nodiscard]] int64_t pixel_row_floats() const { return tile_.across.length * tile_.channels; }
  [[nodiscard]] bool contains(int64_t y, int64_t x) const {
    return y >= 0 && y < tile_.down.length && x >= 0 && x < tile_.across.length;
  }

  Window tile_;   // A tile, as a window that slides over the image.
  int64_t rows_;  // Of tiles, in one image.
  int64_t columns_;
  int64_t floats_per_tile_;  // An image's floats divided by its tiles. Each tile prefetches these.
};

}  // namespace edl::winograd
