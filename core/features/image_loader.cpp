// Turns an image in an imported record into a model's input: decodes, resizes, augments and
// normalises it. In the record, a `StoredImage` header precedes the image's `bytes` bytes.
#include "core/features/image_loader.h"

#include <algorithm>

namespace edl {
namespace {

constexpr float byte_to_unit = 1.0F / 255;
/// The `crop` augmentation shifts an image by up to its height or width divided by this.
constexpr int64_t shift_divisor = 8;

/// Works in blocks of a fixed length, so that the compiler vectorises the loop.
void bytes_to_pixels(const uint8_t* __restrict bytes, float* __restrict pixels, size_t size) {
  constexpr size_t lanes = 32;
  size_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      pixels[i + lane] = static_cast<float>(bytes[i + lane]) * byte_to_unit;
    }
  }
  for (; i < size; ++i) pixels[i] = static_cast<float>(bytes[i]) * byte_to_unit;
}

bool has_consistent_size(const StoredImage& stored) {
  const ImageSize size = stored.size;
  if (stored.is(StoredImage::Form::encoded)) return true;
  const size_t value_bytes = stored.is(StoredImage::Form::floats) ? sizeof(float) : 1;
  return size.height > 0 && size.width > 0 && (size.channels == 1 || size.channels == 3) &&
         int64_t{size.height} * size.width <= stored.bytes &&
         size.value_count() * value_bytes == stored.bytes;
}

}  // namespace

ImageLoader::ImageLoader(ImageInput input, const std::vector<std::string>& augment)
    : input_(std::move(input)),
      size_(image_size_of(input_.shape)),
      flips_(std::ranges::count(augment, "flip") > 0),
      crops_(std::ranges::count(augment, "crop") > 0),
      resizer_(size_, input_.resize) {}

void ImageLoader::load(RecordCursor& record, const Feature& feature, std::span<float> pixels) {
  const auto stored = record.take<StoredImage>();
  const auto* bytes = reinterpret_cast<const uint8_t*>(record.rest().data());
  const std::string_view content = record.take_bytes(stored.bytes);
  if (!has_consistent_size(stored)) refuse_damaged_store();
  ImageSize size = stored.size;
  std::span<const uint16_t> pixels16;  // The decoded pixels, if they have 16 bits per value.
  if (stored.is(StoredImage::Form::encoded)) {
    // The flag asks for the image to be turned as its EXIF tag says, and to keep 16-bit values.
    if (!decode_image(content, std::max(size_.height, size_.width), decoded_,
                      feature.column.is_upright_at_full_depth)) {
      refuse_damaged_store();
    }
    pixels16 = decoded_.pixels_16_bit;
    size = decoded_.size;
    bytes = decoded_.pixels.data();
  }
  // Float and 16-bit pixels are divided by `scale`, which was fitted to the training images.
  // `brightness_of` first maps a 16-bit value to [0, 1].
  const float factor = 1 / static_cast<float>(feature.scale);
  if (size != size_) scratch_.resize(size.value_count());
  const std::span<float> unresized = size == size_ ? pixels : scratch_;
  if (stored.is(StoredImage::Form::floats)) {
    std::memcpy(unresized.data(), bytes, unresized.size_bytes());
    for (float& pixel : unresized) pixel *= factor;
  } else if (!pixels16.empty()) {
    for (size_t i = 0; i < pixels16.size(); ++i) unresized[i] = brightness_of(pixels16[i]) * factor;
  } else {
    bytes_to_pixels(bytes, unresized.data(), unresized.size());
  }
  if (size != size_) resizer_.resize(unresized, size, pixels);
}

void ImageLoader::augment_and_normalise(RandomKey key, std::span<float> pixels) {
  if (flips_ || crops_) augment(key, pixels);
  const size_t channels = input_.mean.size();
  for (size_t channel = 0; channel < channels; ++channel) {
    const float mean = input_.mean[channel];
    const float factor = 1 / input_.std[channel];
    for (size_t i = channel; i < pixels.size(); i += channels)
      pixels[i] = (pixels[i] - mean) * factor;
  }
}

void ImageLoader::augment(RandomKey key, std::span<float> pixels) {
  // `key.below(i, n)` is the i-th random draw from `key`, an integer in [0, n).
  const auto shift_along = [&](uint64_t draw, int64_t length) -> int64_t {
    const int64_t most = crops_ ? ceil_div(length, shift_divisor) : 0;
    return static_cast<int64_t>(key.below(draw, (2 * most) + 1)) - most;
  };
  const bool mirrored = flips_ && key.below(0, 2) == 1;
  const int64_t down = shift_along(1, size_.height);
  const int64_t across = shift_along(2, size_.width);
  scratch_.assign(pixels.begin(), pixels.end());
  float* to = pixels.data();
  for (int64_t y = down; y < size_.height + down; ++y) {
    for (int64_t x = across; x < size_.width + across; ++x) {
      const bool inside = y >= 0 && y < size_.height && x >= 0 && x < size_.width;
      const int64_t from =
          ((y * size_.width) + (mirrored ? size_.width - 1 - x : x)) * size_.channels;
      for (int32_t i = 0; i < size_.channels; ++i) *to++ = inside ? scratch_[from + i] : 0;
    }
  }
}

}  // namespace edl
