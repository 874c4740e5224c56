// Decodes image files, whose format is detected from their content.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/reader.h"

namespace edl {

inline constexpr std::string_view image_format_names = "JPEG, PNG, WebP, BMP, GIF or TIFF";

/// Scales a 16-bit pixel value to [0, 1].
inline float brightness_of(uint16_t value) { return static_cast<float>(value) / 65535; }

/// Grey or RGB. CMYK is converted, and transparent pixels are composited onto white.
struct DecodedImage {
  ImageSize size;
  std::vector<uint8_t> pixels;          // [height, width, channels]
  std::vector<uint16_t> pixels_16_bit;  // Replaces `pixels` in an image of 16 bits.
  std::string problem;                  // Why decoding failed.
};

bool is_encoded_image(std::string_view bytes);

/// Whether a path has the extension of an image file.
bool has_image_ending(std::string_view path);

/// Decodes the first frame or page, and reuses the memory of `image`. With a `least_side` above 0,
/// a JPEG image may be shrunk by 2, 4 or 8 as long as both sides stay that long, which is much
/// faster. Unless `as_displayed`, the EXIF orientation is ignored and 16 bits become 8.
bool decode_image(std::string_view bytes, int64_t least_side, DecodedImage& image,
                  bool as_displayed = true);

}  // namespace edl
