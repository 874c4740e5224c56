// Encodes a column of images into the binary records that an import writes to the data cache.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/formats/image_codec.h"
#include "core/import/column_encoder.h"

namespace edl {
namespace {

/// Small images are stored decoded. Larger ones would swell the cache, and are decoded each epoch.
constexpr size_t max_stored_decoded_bytes = 32 << 10;

/// Decodes every image once, so that a damaged image is found before training starts. If the column
/// is "upright at full depth", decoding follows the EXIF orientation and keeps 16-bit pixels.
class ImageEncoder final : public ColumnEncoder {
 public:
  ImageEncoder(const LayoutColumn& layout, ImageSize raw_size, EncodingState& state)
      : ColumnEncoder(layout, state),
        raw_size_(raw_size),
        upright_at_full_depth_(layout.column.is_upright_at_full_depth) {}

  bool encode(const Cell& cell) override {
    stats_.cells += cell.kind == Cell::Kind::missing ? 0 : 1;
    if (cell.kind == Cell::Kind::pixels) {
      ++stats_.images;
      return put(cell.size, StoredImage::Form::bytes, std::span(cell.text));
    }
    if (cell.kind == Cell::Kind::float_pixels) return encode_floats(cell);
    if (cell.kind == Cell::Kind::text) return encode_bytes(cell.text);
    if (cell.kind == Cell::Kind::texts && cell.texts.size() == 1)
      return encode_bytes(cell.texts[0]);
    return refuse("holds no image here", "give each record one image");
  }

 private:
  bool encode_floats(const Cell& cell) {
    ++stats_.images;
    if (!std::ranges::all_of(cell.numbers, [](float pixel) { return std::isfinite(pixel); })) {
      return refuse("has a pixel that is not a finite number", "replace NaN and infinite pixels");
    }
    for (const float pixel : cell.numbers) stats_.range.add(pixel);
    return put(cell.size, StoredImage::Form::floats, cell.numbers);
  }

  bool encode_bytes(std::string_view bytes) {
    if (!is_encoded_image(bytes)) {
      if (stats_.first_binary_value_bytes == 0) stats_.first_binary_value_bytes = std::ssize(bytes);
      if (bytes.empty() || std::ssize(bytes) != raw_size_.value_count()) {
        return refuse(fmt::format("holds no {} image", image_format_names),
                      "convert it, or remove it");
      }
      return put(raw_size_, StoredImage::Form::bytes, std::span(bytes));
    }
    ++stats_.images;
    // A `least_side` of 0 decodes at full size.
    if (!decode_image(bytes, /*least_side=*/0, image_, upright_at_full_depth_)) {
      state_.record_error = {.cause = "the image cannot be decoded: " + image_.problem,
                             .hint = "replace it, or remove it"};
      return false;
    }
    const std::vector<uint16_t>& pixels16 = image_.pixels_16_bit;
    if (!pixels16.empty()) {
      stats_.max_16_bit_pixel =
          std::max<int32_t>(stats_.max_16_bit_pixel, std::ranges::max(pixels16));
    }
    if (image_.pixels.size() + (pixels16.size() * sizeof(float)) > max_stored_decoded_bytes) {
      return put(image_.size, StoredImage::Form::encoded, std::span(bytes));
    }
    if (!pixels16.empty()) {
      std::vector<float> floats(pixels16.size());
      std::ranges::transform(pixels16, floats.begin(), brightness_of);  // Scales to [0, 1].
      return put(image_.size, StoredImage::Form::floats, std::span<const float>(floats));
    }
    return put(image_.size, StoredImage::Form::bytes, std::span<const uint8_t>(image_.pixels));
  }

  template <typename T>
  bool put(ImageSize size, StoredImage::Form form, std::span<const T> content) {
    stats_.add_image(size);
    state_.bytes.put(StoredImage{.size = size,
                                 .form = static_cast<uint32_t>(form),
                                 .bytes = static_cast<uint32_t>(content.size_bytes())});
    state_.bytes.put_bytes(content.data(), content.size_bytes());
    return true;
  }

  ImageSize raw_size_;  // The size of an image that comes as bare pixel bytes.
  bool upright_at_full_depth_;
  DecodedImage image_;
};

}  // namespace

std::unique_ptr<ColumnEncoder> make_image_encoder(const LayoutColumn& column, ImageSize raw_size,
                                                  EncodingState& state) {
  return std::make_unique<ImageEncoder>(column, raw_size, state);
}

}  // namespace edl
