// Decodes the first page of a TIFF file. libtiff's RGBA interface reads most TIFF variants, but
// gives only 8 bits per channel, so 16-bit images are read tile by tile or row by row instead.
#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include <tiffio.h>

#include "core/formats/image_decoders.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// The bytes of the largest allowed image, with four channels of 16 bits.
constexpr int64_t max_tiff_block_bytes = 8 * max_image_pixels;

class TiffDecoder {
 public:
  explicit TiffDecoder(ImageDecoding& decoding) : decoding_(decoding), image_(decoding.image) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    if (options == nullptr) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, max_tiff_block_bytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options, record_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options, record_error, nullptr);
    const auto file_size = [](thandle_t file) -> toff_t { return of(file).decoding_.bytes.size(); };
    // The callbacks are read, write (never called), seek, close, size, map and unmap.
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "r", this, read, read, seek, [](thandle_t) { return 0; }, file_size, nullptr,
        nullptr, options));
    TIFFOpenOptionsFree(options);
  }

  bool decode() {
    if (!tiff_) return false;
    decoding_.orientation = tag<uint16_t>(TIFFTAG_ORIENTATION);
    const bool is_16_bit = tag<uint16_t>(TIFFTAG_BITSPERSAMPLE) == 16;
    if (!decoding_.set_size(tag<uint32_t>(TIFFTAG_IMAGELENGTH), tag<uint32_t>(TIFFTAG_IMAGEWIDTH),
                            /*channels=*/is_16_bit ? tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) : 4)) {
      return false;
    }
    return is_16_bit ? read_16_bits() : read_rgba();
  }

 private:
  template <typename T>
  [[nodiscard]] T tag(uint32_t name) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), name, &value);
    return value;
  }

  /// Asking for the file's own orientation leaves the pixels as they are stored.
  bool read_rgba() {
    std::vector<uint32_t> raster(image_.size.value_count() / 4);
    if (TIFFReadRGBAImageOriented(tiff_.get(), image_.size.width, image_.size.height, raster.data(),
                                  decoding_.orientation, /*stop_on_error=*/1) == 0) {
      return false;
    }
    image_.size.channels = 3;
    image_.pixels.resize(image_.size.value_count());
    uint8_t* to = image_.pixels.data();
    for (const uint32_t pixel : raster) {
      // The colours are premultiplied by alpha, so adding 255 - alpha composites them over white.
      for (const uint32_t colour : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) {
        *to++ = std::min(255U, colour + 255 - TIFFGetA(pixel));
      }
    }
    return true;
  }

  /// Reads the image in blocks: tiles, or rows if the file has no tiles. A block holds every
  /// channel, or only one if the file stores each channel as a separate plane.
  bool read_16_bits() {
    const auto [height, width, channels] = image_.size;
    const auto colours = tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
    const bool is_grey = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE;
    if (tag<uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT ||
        (is_grey ? channels > 2 : colours != PHOTOMETRIC_RGB || channels < 3 || channels > 4)) {
      return decoding_.fail("a TIFF image of 16 bits must be grey or RGB, and unsigned");
    }
    const bool tiled = TIFFIsTiled(tiff_.get()) != 0;
    block_height_ = tiled ? tag<uint32_t>(TIFFTAG_TILELENGTH) : 1;
    block_width_ = tiled ? tag<uint32_t>(TIFFTAG_TILEWIDTH) : width;
    block_channels_ = tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : channels;
    if (block_width_ == 0 || block_height_ == 0 ||
        block_width_ > max_image_pixels / block_height_) {
      return decoding_.fail("the TIFF file's tiles are empty or too large");
    }
    block_.resize(block_height_ * block_width_ * block_channels_);
    image_.pixels_16_bit.resize(image_.size.value_count());
    for (int64_t channel = 0; channel < channels; channel += block_channels_) {
      for (int64_t top = 0; top < height; top += block_height_) {
        for (int64_t left = 0; left < width; left += block_width_) {
          if (!read_block(top, left, channel)) return false;
        }
      }
    }
    for (size_t i = 0; colours == PHOTOMETRIC_MINISWHITE && i < image_.pixels_16_bit.size();
         i += channels) {
      image_.pixels_16_bit[i] ^= 0xFFFFU;
    }
    return true;
  }

  bool read_block(int64_t top, int64_t left, int64_t channel) {
    if (TIFFIsTiled(tiff_.get()) != 0
            ? TIFFReadTile(tiff_.get(), block_.data(), left, top, 0, channel) < 0
            : TIFFReadScanline(tiff_.get(), block_.data(), top, channel) < 0) {
      return false;
    }
    const auto [height, width, channels] = image_.size;
    for (int64_t y = 0; y < std::min(block_height_, height - top); ++y) {
      for (int64_t x = 0; x < std::min(block_width_, width - left); ++x) {
        std::copy_n(&block_[((y * block_width_) + x) * block_channels_], block_channels_,
                    &image_.pixels_16_bit[((((top + y) * width) + left + x) * channels) + channel]);
      }
    }
    return true;
  }

  static TiffDecoder& of(void* user) { return *static_cast<TiffDecoder*>(user); }

  static tmsize_t read(thandle_t file, void* bytes, tmsize_t count) {
    const std::string_view all = of(file).decoding_.bytes;
    toff_t& position = of(file).position_;
    const size_t copied =
        all.copy(static_cast<char*>(bytes), count, std::min(position, all.size()));
    position += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t file, toff_t offset, int origin) {
    TiffDecoder& decoder = of(file);
    if (origin == SEEK_CUR) offset += decoder.position_;
    if (origin == SEEK_END) offset += decoder.decoding_.bytes.size();
    return decoder.position_ = offset;
  }

  /// Stores libtiff's error message in `image_.problem`. `user` is the decoder, or null for a
  /// warning, which is ignored. Returning 1 keeps libtiff from printing the message.
  [[gnu::format(printf, 4, 0)]] static int record_error(TIFF* /*tiff*/, void* user,
                                                        const char* /*module*/, const char* format,
                                                        va_list values) {
    if (user == nullptr) return 1;
    std::array<char, 200> message{};
    std::vsnprintf(message.data(), message.size(), format, values);
    of(user).image_.problem = message.data();
    return 1;
  }

  ImageDecoding& decoding_;
  DecodedImage& image_;
  toff_t position_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
  std::vector<uint16_t> block_;  // [block_height_, block_width_, block_channels_]
  int64_t block_height_ = 0;
  int64_t block_width_ = 0;
  int64_t block_channels_ = 0;
};

}  // namespace

bool decode_tiff(ImageDecoding& decoding) {
  decoding.image.problem = "the TIFF file is damaged or truncated";
  return TiffDecoder(decoding).decode();
}

}  // namespace edl
