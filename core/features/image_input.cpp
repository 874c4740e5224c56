// Chooses the shape, [height, width, channels], and the normalisation of a model's image input.
#include "core/features/image_input.h"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/image_codec.h"

namespace edl {
namespace {

/// If the model fixes no image size, images that all have one size keep it, up to
/// `max_kept_image_side`. Larger images, and images of mixed sizes that are larger than
/// `side_of_mixed_images`, are resized to `side_of_mixed_images`.
constexpr int64_t side_of_mixed_images = 64;
constexpr int64_t max_kept_image_side = 256;

Shape stated_image_shape(const ImageOptions& options, Shape shape) {
  std::ranges::copy(options.size, shape.begin());
  if (options.size.size() == 1) shape[1] = shape[0];
  return shape;
}

std::vector<float> per_channel(const std::vector<double>& given, float fallback, int64_t channels,
                               std::string_view name) {
  if (std::ssize(given) == channels) return {given.begin(), given.end()};
  if (given.size() > 1) {
    const std::string key = fmt::format("data.image.{}", name);
    refuse_key(key,
               fmt::format("`{}` has {} numbers, and the images have {}", key, given.size(),
                           counted(channels, "channel")),
               "give one number, or one per channel");
  }
  std::vector<float> values(channels, given.empty() ? fallback : static_cast<float>(given[0]));
  return values;
}

}  // namespace

// `default_shape` supplies the sizes that the job's `options` omit.
ImageInput image_input(const ImageOptions& options, const Shape& default_shape) {
  ImageInput input{.shape = stated_image_shape(options, default_shape), .resize = options.resize};
  if (!options.mean.empty() || !options.std.empty()) {
    input.mean = per_channel(options.mean, 0, input.shape[2], "mean");
    input.std = per_channel(options.std, 1, input.shape[2], "std");
  }
  return input;
}

// The default shape: the one that the model requires, or else one that suits the column's images.
Shape usual_image_shape(const ModelNeeds& needs, const ColumnStats& column) {
  if (!needs.image_shape.empty()) return needs.image_shape;
  const int64_t height = std::max(1, column.first_image.height);
  const int64_t width = std::max(1, column.first_image.width);
  // Before any image is decoded, assume three channels, so that `data.image.mean` may hold either
  // one number or three.
  const int64_t channels = column.has_colour || column.first_image.value_count() == 0 ? 3 : 1;
  const int64_t side = std::max(height, width);
  if (side > (column.image_sizes_vary ? side_of_mixed_images : max_kept_image_side)) {
    return {side_of_mixed_images, side_of_mixed_images, channels};
  }
  return {height, width, channels};
}

// The divisor that normalises a column's 16-bit images, whose pixels are read as fractions of
// 65535. Cameras often fill only the lowest 10 or 12 bits: with 12 in use, it is 4095 / 65535.
float scale_of_16_bits(const ColumnStats& column) {
  const auto brightest = static_cast<uint32_t>(std::max(255, column.max_16_bit_pixel));
  return brightness_of(std::bit_ceil(brightest + 1) - 1);
}

// The image input that the job or the model asks for, if it has exactly `values` elements.
std::optional<ImageInput> image_of_size(const ImageOptions& options, const ModelNeeds& needs,
                                        int64_t values) {
  if (options.size.empty() && needs.image_shape.empty()) return std::nullopt;
  for (const Shape& default_shape : {needs.image_shape, Shape{1, 1, 1}, Shape{1, 1, 3}}) {
    if (default_shape.empty()) continue;
    if (element_count(stated_image_shape(options, default_shape)) == values)
      return image_input(options, default_shape);
    if (!needs.image_shape.empty()) break;
  }
  return std::nullopt;
}

}  // namespace edl
