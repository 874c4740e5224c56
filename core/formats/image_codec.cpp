#include "core/formats/image_codec.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/schema/limits.h"

namespace edl {

bool check_pixel_count(uint64_t height, uint64_t width, DecodedImage& image) {
  if (height * width <= max_image_pixels) return true;
  image.problem = fmt::format("it has {} by {} pixels, more than the limit of {}", width, height,
                              with_commas(max_image_pixels));
  return false;
}

}  // namespace edl
