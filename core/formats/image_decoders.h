// The decoder of each image format. Each gives the pixels as they are stored, with 1 to 4 channels:
// grey, grey and alpha, RGB, or RGB and alpha. Their caller removes alpha and applies the rotation.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/formats/image_codec.h"

namespace edl {

struct ImageDecoding {
  std::string_view bytes;
  int64_t least_side = 0;  // If above 0, a JPEG may be shrunk, but neither side below this.
  DecodedImage& image;
  int orientation = 1;  // As EXIF numbers it, from 1 to 8. A decoder sets it.

  /// Sets the image's size. Sets `image.problem` and returns false if it is empty or too large.
  [[nodiscard]] bool set_size(uint64_t height, uint64_t width, int channels) const;
  /// Takes the orientation from an EXIF block, with or without its `Exif` prefix.
  void read_exif(const uint8_t* exif, size_t size);
  /// Sets `image.problem`, which says why decoding failed, and returns false.
  [[nodiscard]] bool fail(std::string_view problem) const;
};

bool decode_bmp(ImageDecoding& decoding);
bool decode_gif(ImageDecoding& decoding);
bool decode_jpeg(ImageDecoding& decoding);
bool decode_png(ImageDecoding& decoding);
bool decode_tiff(ImageDecoding& decoding);
bool decode_webp(ImageDecoding& decoding);

}  // namespace edl
