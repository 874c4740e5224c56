// Decodes a WebP file's first frame. libwebp's animation decoder reads still images too.
#include <memory>
#include <utility>

#include <webp/demux.h>

#include "core/formats/image_decoders.h"

namespace edl {

bool decode_webp(ImageDecoding& decoding) {
  constexpr std::string_view damaged = "the WebP file is damaged or truncated";
  const WebPData file{.bytes = reinterpret_cast<const uint8_t*>(decoding.bytes.data()),
                      .size = decoding.bytes.size()};
  int width = 0;
  int height = 0;
  if (WebPGetInfo(file.bytes, file.size, &width, &height) == 0) return decoding.fail(damaged);
  if (!decoding.set_size(height, width, /*channels=*/4)) return false;

  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&file, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* rgba = nullptr;
  int timestamp = 0;
  if (WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      std::cmp_not_equal(canvas.canvas_width, width) ||
      std::cmp_not_equal(canvas.canvas_height, height) ||
      WebPAnimDecoderGetNext(decoder.get(), &rgba, &timestamp) == 0) {
    return decoding.fail(damaged);
  }
  decoding.image.pixels.assign(rgba, rgba + decoding.image.size.value_count());

  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) != 0) {
    decoding.read_exif(exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return true;
}

}  // namespace edl
