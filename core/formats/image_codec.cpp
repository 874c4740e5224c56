#include "core/formats/image_codec.h"

#include <algorithm>
#include <array>
#include <limits>
#include <memory>

#include <fmt/core.h>
#include <libexif/exif-data.h>

#include "core/base/text.h"
#include "core/formats/image_decoders.h"
#include "core/formats/input.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

using namespace std::string_view_literals;

using ImageDecoder = bool (*)(ImageDecoding&);

/// `BM` may start any text, so the size of the header that follows must be one of BMP's too.
bool starts_as_bmp(std::string_view bytes) {
  constexpr std::array<uint64_t, 7> header_sizes = {12, 40, 52, 56, 64, 108, 124};
  return bytes.starts_with("BM") && bytes.size() >= 18 &&
         std::ranges::count(header_sizes, read_unsigned(bytes.substr(14), 4)) > 0;
}

ImageDecoder decoder_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return decode_jpeg;
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return decode_png;
  if (bytes.starts_with("RIFF") && bytes.size() > 12 && bytes.substr(8, 4) == "WEBP") {
    return decode_webp;
  }
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) {
    // Text may start with these letters too, but a GIF file always has a zero byte.
    return bytes.find('\0') == std::string_view::npos ? nullptr : decode_gif;
  }
  if (bytes.starts_with("II*\0"sv) || bytes.starts_with("MM\0*"sv) ||
      bytes.starts_with("II+\0"sv) || bytes.starts_with("MM\0+"sv)) {
    return decode_tiff;
  }
  return starts_as_bmp(bytes) ? decode_bmp : nullptr;
}

/// Composites the image over white, and drops its last channel, the alpha.
template <typename T>
void composite_on_white(std::vector<T>& pixels, ImageSize& size) {
  constexpr uint32_t white = std::numeric_limits<T>::max();
  const size_t colours = --size.channels;
  size_t to = 0;
  for (size_t from = 0; from < pixels.size(); from += colours + 1) {
    const uint32_t alpha = pixels[from + colours];
    for (size_t i = 0; i < colours; ++i) {
      pixels[to++] = (pixels[from + i] * alpha + white * (white - alpha) + white / 2) / white;
    }
  }
  pixels.resize(to);
}

template <typename T>
void keep_one_channel_if_grey(std::vector<T>& pixels, ImageSize& size) {
  for (size_t i = 0; i < pixels.size(); i += 3) {
    if (pixels[i] != pixels[i + 1] || pixels[i] != pixels[i + 2]) return;
  }
  size.channels = 1;
  for (int64_t i = 0; i < size.value_count(); ++i) pixels[i] = pixels[3 * i];
  pixels.resize(size.value_count());
}

/// Applies an EXIF orientation. 2 to 4 mirror one axis or both. 5 swaps the axes, and 6 to 8 both
/// swap and mirror.
template <typename T>
void turn_upright(std::vector<T>& pixels, ImageSize& size, int orientation) {
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t row = int64_t{size.width} * size.channels;
  const int64_t first =
      (from_right ? row - size.channels : 0) + (from_bottom ? size.value_count() - row : 0);
  int64_t across = from_right ? -size.channels : size.channels;
  int64_t down = from_bottom ? -row : row;
  if (orientation >= 5) {
    std::swap(across, down);
    std::swap(size.height, size.width);
  }
  const std::vector<T> stored = pixels;
  T* to = pixels.data();
  for (int64_t y = 0; y < size.height; ++y) {
    for (int64_t x = 0; x < size.width; ++x) {
      to = std::copy_n(&stored[first + (y * down) + (x * across)], size.channels, to);
    }
  }
}

template <typename T>
void finish_pixels(std::vector<T>& pixels, ImageSize& size, int orientation, bool may_be_grey) {
  const bool has_alpha = size.channels % 2 == 0;
  if (has_alpha) composite_on_white(pixels, size);
  if (may_be_grey && size.channels == 3) keep_one_channel_if_grey(pixels, size);
  if (orientation >= 2 && orientation <= 8) turn_upright(pixels, size, orientation);
}

}  // namespace

bool ImageDecoding::set_size(uint64_t height, uint64_t width, int channels) const {
  if (height == 0 || width == 0) return fail("it has no pixels");
  if (height * width > max_image_pixels) {
    return fail(fmt::format("it has {} by {} pixels, more than the limit of {}", width, height,
                            with_commas(max_image_pixels)));
  }
  image.size = {.height = static_cast<int32_t>(height),
                .width = static_cast<int32_t>(width),
                .channels = channels};
  return true;
}

void ImageDecoding::read_exif(const uint8_t* exif, size_t size) {
  constexpr std::string_view prefix = "Exif\0\0"sv;
  std::string block(exif, exif + size);
  if (!block.starts_with(prefix)) block.insert(0, prefix);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> tags(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  if (!tags) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return;
  orientation = exif_get_short(entry->data, exif_data_get_byte_order(tags.get()));
}

bool ImageDecoding::fail(std::string_view problem) const {
  image.problem = problem;
  return false;
}

bool is_encoded_image(std::string_view bytes) { return decoder_of(bytes) != nullptr; }

bool has_image_ending(std::string_view path) {
  constexpr std::array endings = {"jpg"sv, "jpeg"sv, "jfif"sv, "png"sv, "webp"sv,
                                  "bmp"sv, "gif"sv,  "tif"sv,  "tiff"sv};
  const size_t dot = path.rfind('.');
  return dot != std::string_view::npos &&
         std::ranges::count(endings, lowercase(path.substr(dot + 1))) > 0;
}

// If `least_side` is above 0, a JPEG may be decoded at a reduced size, with both sides at least
// that many pixels long. `as_displayed` applies the EXIF orientation and keeps 16-bit values.
bool decode_image(std::string_view bytes, int64_t least_side, DecodedImage& image,
                  bool as_displayed) {
  ImageDecoding decoding{.bytes = bytes, .least_side = least_side, .image = image};
  image.pixels_16_bit.clear();
  image.problem.clear();
  const ImageDecoder decode = decoder_of(bytes);
  if (decode == nullptr) return decoding.fail(fmt::format("it is not {}", image_format_names));
  if (!decode(decoding)) return false;

  if (!as_displayed && !image.pixels_16_bit.empty()) {  // Round 16-bit values to 8 bits.
    image.pixels.resize(image.pixels_16_bit.size());
    std::ranges::transform(image.pixels_16_bit, image.pixels.begin(),
                           [](uint32_t value) { return (value + 128) / 257; });
    image.pixels_16_bit.clear();
  }
  const int orientation = as_displayed ? decoding.orientation : 1;
  // Decoders other than JPEG's and PNG's may give RGB for a grey image, so the pixels are checked.
  const bool may_be_grey = decode != decode_jpeg && decode != decode_png;
  if (image.pixels_16_bit.empty()) {
    finish_pixels(image.pixels, image.size, orientation, may_be_grey);
  } else {
    image.pixels.clear();
    finish_pixels(image.pixels_16_bit, image.size, orientation, may_be_grey);
  }
  return true;
}

}  // namespace edl
