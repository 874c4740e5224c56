// Decodes JPEG images with libjpeg. Its errors are handled by `longjmp`, so no local variable that
// the jump passes may have a destructor.
#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

#include <fmt/core.h>
#include <jerror.h>
#include <jpeglib.h>

#include "core/formats/image_decoders.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr unsigned max_jpeg_shrink = 8;  // libjpeg can decode at 1/2, 1/4 or 1/8 of the size.

class JpegDecoder {
 public:
  explicit JpegDecoder(ImageDecoding& decoding) : decoding_(decoding), image_(decoding.image) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = warn;
    progress_.progress_monitor = count_scans;
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  bool decode() {
    if (setjmp(failed_) != 0) return false;  // NOLINT(cert-err52-cpp): libjpeg's only way.
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    const std::string_view bytes = decoding_.bytes;
    const int64_t least_side = decoding_.least_side;
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);  // APP1 markers hold the EXIF data.
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_read_header(&jpeg_, TRUE);
    // Fails for an empty or too large image. The real number of channels is set in `read_rows`.
    if (!decoding_.set_size(jpeg_.image_height, jpeg_.image_width, /*channels=*/1)) return false;
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr;
         marker = marker->next) {
      const std::string_view content(reinterpret_cast<const char*>(marker->data),
                                     marker->data_length);
      if (content.starts_with("Exif")) decoding_.read_exif(marker->data, marker->data_length);
    }

    // Decodes at the smallest scale that leaves both sides at least `least_side` pixels long.
    const int64_t side = std::min(jpeg_.image_height, jpeg_.image_width);
    while (least_side > 0 && jpeg_.scale_denom < max_jpeg_shrink &&
           side >= least_side * 2 * jpeg_.scale_denom) {
      jpeg_.scale_denom *= 2;
    }
    jpeg_start_decompress(&jpeg_);
    read_rows();
    return true;
  }

 private:
  void read_rows() {
    const int channels = jpeg_.output_components;
    if (channels != 1 && channels != 3 && channels != 4) ERREXIT(&jpeg_, JERR_CONVERSION_NOTIMPL);
    image_.size = {.height = static_cast<int32_t>(jpeg_.output_height),
                   .width = static_cast<int32_t>(jpeg_.output_width),
                   .channels = channels};
    const size_t row_bytes = size_t{jpeg_.output_width} * channels;
    image_.pixels.resize(image_.size.value_count());
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = image_.pixels.data() + (jpeg_.output_scanline * row_bytes);
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    if (channels == 4) convert_cmyk();
  }

  /// Nearly all CMYK files have Adobe's marker, and those store 255 minus the ink.
  void convert_cmyk() {
    const unsigned flip = jpeg_.saw_Adobe_marker != 0 ? 0 : 255;
    std::vector<uint8_t>& pixels = image_.pixels;
    size_t to = 0;
    for (size_t from = 0; from < pixels.size(); from += 4) {
      const unsigned light = pixels[from + 3] ^ flip;
      for (size_t i = 0; i < 3; ++i) pixels[to++] = ((pixels[from + i] ^ flip) * light + 127) / 255;
    }
    pixels.resize(to);
    image_.size.channels = 3;
  }

  static JpegDecoder& of(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }

  [[noreturn]] void give_up() {
    std::longjmp(failed_, 1);  // NOLINT(cert-err52-cpp): libjpeg's only way.
  }

  static void fail(j_common_ptr jpeg) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    of(jpeg).image_.problem = message.data();
    of(jpeg).give_up();
  }

  /// Treats as errors the warnings after which libjpeg would make up the missing pixels.
  static void warn(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)) {
      fail(jpeg);
    }
  }

  static void count_scans(j_common_ptr jpeg) {
    JpegDecoder& decoder = of(jpeg);
    if (decoder.jpeg_.input_scan_number <= max_jpeg_scans) return;
    decoder.image_.problem = fmt::format("it has more scans than the limit of {}", max_jpeg_scans);
    decoder.give_up();
  }

  ImageDecoding& decoding_;
  DecodedImage& image_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf failed_{};
};

}  // namespace

bool decode_jpeg(ImageDecoding& decoding) { return JpegDecoder(decoding).decode(); }

}  // namespace edl
