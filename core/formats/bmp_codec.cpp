// Decodes BMP with stb_image. That library silently invents the pixels that a truncated file lacks,
// so it is given the bytes through callbacks that notice a read past the file's end.
#include <algorithm>
#include <cstdlib>
#include <memory>

#include <stb_image.h>

#include "core/formats/image_decoders.h"

namespace edl {
namespace {

struct BmpStream {
  std::string_view rest;
  bool was_short = false;

  static int read(void* user, char* bytes, int count) {
    BmpStream& stream = *static_cast<BmpStream*>(user);
    stream.was_short |= stream.rest.empty();
    const size_t copied = stream.rest.copy(bytes, count);
    stream.rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }
  static void skip(void* user, int count) {
    std::string_view& rest = static_cast<BmpStream*>(user)->rest;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }
  static int has_ended(void* user) { return static_cast<BmpStream*>(user)->rest.empty() ? 1 : 0; }
};

}  // namespace

bool decode_bmp(ImageDecoding& decoding) {
  const std::string_view bytes = decoding.bytes;
  int width = 0;
  int height = 0;  // Negative when the top row comes first.
  int channels = 0;
  if (stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()),
                            static_cast<int>(bytes.size()), &width, &height, &channels) == 0) {
    return decoding.fail("the BMP file is damaged, or is compressed by run lengths");
  }
  if (!decoding.set_size(std::llabs(height), std::llabs(width), channels)) return false;

  BmpStream stream{.rest = bytes};
  const stbi_io_callbacks callbacks{BmpStream::read, BmpStream::skip, BmpStream::has_ended};
  DecodedImage& image = decoding.image;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&callbacks, &stream, &width, &height, &channels,
                               image.size.channels),
      stbi_image_free);
  if (!pixels || width != image.size.width || height != image.size.height) {
    return decoding.fail("the BMP file is damaged");
  }
  if (stream.was_short) return decoding.fail("the BMP file is truncated");
  image.pixels.assign(pixels.get(), pixels.get() + image.size.value_count());
  return true;
}

}  // namespace edl
