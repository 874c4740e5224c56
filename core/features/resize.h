#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/formats/reader.h"

namespace edl {

/// Fits images to one size with a triangle filter, which is bilinear when it enlarges and averages
/// when it shrinks. It reuses its buffers between images.
class Resizer {
 public:
  /// `mode` is `crop`, `stretch` or `pad`.
  Resizer(ImageSize size, std::string_view mode)
      : size_(size), stretches_(mode == "stretch"), pads_(mode == "pad") {}

  /// `image` has the given `size`, and `resized` the constructor's. Both are [height, width,
  /// channels]. Grey and colour are converted as needed.
  void resize(std::span<const float> image, ImageSize size, std::span<float> resized);

 private:
  /// For each pixel along one axis of the result, the range of source pixels that it mixes.
  struct Taps {
    std::vector<int64_t> first;   // Each pixel's first source pixel.
    std::vector<int64_t> starts;  // Each pixel's offset in `weights`, and one more for the end.
    std::vector<float> weights;

    /// `step` is the number of source pixels per result pixel. The centres of both images coincide.
    void plan(int64_t old_length, int64_t new_length, double step);
    [[nodiscard]] std::span<const float> of(int64_t pixel) const {
      return std::span(weights).subspan(starts[pixel], starts[pixel + 1] - starts[pixel]);
    }
  };

  void plan(ImageSize size);  // Computes `rows_` and `columns_` for source images of this size.
  void resize_row(int32_t channels, std::span<float> resized) const;

  ImageSize size_;  // The size of every result.
  bool stretches_;
  bool pads_;
  ImageSize planned_;  // The source size that `rows_` and `columns_` were computed for.
  Taps rows_;
  Taps columns_;
  std::vector<float> row_;  // One row of the result, still at the source's width.
};

}  // namespace edl
