// WebP, BMP, GIF and TIFF files, and EXIF tags, made in memory. None loses any detail.
#pragma once

#include <string>
#include <string_view>

#include "core/formats/reader.h"

namespace edl::test {

/// Both take 3 channels.
std::string webp_file(ImageSize size, std::string_view pixels);
std::string bmp_file(ImageSize size, std::string_view pixels);
/// Takes 1 channel, and interlaces the rows.
std::string gif_file(ImageSize size, std::string_view pixels);

struct TiffLayout {
  int bits = 8;  // With 16, two bytes a value, the low one first.
  int orientation = 1;
  int tile = 0;  // The side of the tiles, or 0 for rows.
};
std::string tiff_file(ImageSize size, std::string_view pixels, TiffLayout layout = {});

/// A JPEG or PNG file with an EXIF orientation added.
std::string with_orientation(std::string file, int orientation);

}  // namespace edl::test
