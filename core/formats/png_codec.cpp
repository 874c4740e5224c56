// Decodes PNG images. libpng reports errors by `longjmp`, so no object that it jumps past may have
// a destructor. libpng's simplified API is not used, because it applies gamma correction and would
// change the pixels of 16-bit files.
#include <csetjmp>
#include <new>

#include <png.h>

#include "core/formats/image_decoders.h"

namespace edl {
namespace {

class PngDecoder {
 public:
  explicit PngDecoder(ImageDecoding& decoding)
      : unread_(decoding.bytes),
        decoding_(decoding),
        image_(decoding.image),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore_warning)),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  bool decode() {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) return false;  // NOLINT(cert-err52-cpp): libpng's only way.
    png_set_read_fn(png_, this, read);
    // Compressed text and colour profiles are not needed, and may be huge.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png_, info_);
    const png_uint_32 height = png_get_image_height(png_, info_);
    const png_uint_32 width = png_get_image_width(png_, info_);
    // Refuses an empty or huge image. The channels are set below, once the palette is expanded.
    if (!decoding_.set_size(height, width, /*channels=*/1)) return false;
    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &exif_size, &exif) != 0) decoding_.read_exif(exif, exif_size);

    png_set_expand(png_);
    png_set_swap(png_);  // 16-bit values become little-endian.
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    image_.size.channels = png_get_channels(png_, info_);
    if (png_get_bit_depth(png_, info_) == 16) {
      read_rows(passes, image_.pixels_16_bit);
    } else {
      read_rows(passes, image_.pixels);
    }
    return true;
  }

 private:
  template <typename T>
  void read_rows(int passes, std::vector<T>& pixels) {
    pixels.resize(image_.size.value_count());
    const size_t row_values = pixels.size() / image_.size.height;
    for (int pass = 0; pass < passes; ++pass) {
      for (int32_t y = 0; y < image_.size.height; ++y) {
        png_read_row(png_, reinterpret_cast<png_bytep>(pixels.data() + (y * row_values)), nullptr);
      }
    }
  }

  static void read(png_structp png, png_bytep bytes, size_t count) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (unread.size() < count) png_error(png, "the PNG file is truncated");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(bytes), count));
  }

  static void fail(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->image_.problem = message;
    png_longjmp(png, 1);
  }

  static void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

  std::string_view unread_;
  ImageDecoding& decoding_;
  DecodedImage& image_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

bool decode_png(ImageDecoding& decoding) { return PngDecoder(decoding).decode(); }

}  // namespace edl
