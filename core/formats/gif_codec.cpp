// Decodes the first frame of a GIF file. It avoids giflib's `DGifSlurp`, which would decode every
// frame, whatever its size.
#include <algorithm>
#include <array>
#include <memory>

#include <gif_lib.h>

#include "core/formats/image_decoders.h"

namespace edl {
namespace {

int read_gif_bytes(GifFileType* gif, GifByteType* bytes, int count) {
  std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t copied = rest.copy(reinterpret_cast<char*>(bytes), count);
  rest.remove_prefix(copied);
  return static_cast<int>(copied);
}

/// Reads up to the first frame's pixels. `control` gets that frame's transparent colour.
bool find_gif_frame(GifFileType* gif, GraphicsControlBlock& control) {
  GifRecordType type = UNDEFINED_RECORD_TYPE;
  while (DGifGetRecordType(gif, &type) == GIF_OK && type == EXTENSION_RECORD_TYPE) {
    int code = 0;
    GifByteType* block = nullptr;  // A length byte, followed by that many bytes.
    if (DGifGetExtension(gif, &code, &block) != GIF_OK) return false;
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) {
      DGifExtensionToGCB(block[0], block + 1, &control);
    }
    while (block != nullptr) {
      if (DGifGetExtensionNext(gif, &block) != GIF_OK) return false;
    }
  }
  return type == IMAGE_DESC_RECORD_TYPE && DGifGetImageDesc(gif) == GIF_OK;
}

/// A frame's rows, in the order in which they are stored.
std::vector<int> gif_row_order(const GifImageDesc& frame) {
  using Passes = std::vector<std::pair<int, int>>;  // Each pass's first row and row stride.
  std::vector<int> rows;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int row = first; row < frame.Height; row += step) rows.push_back(row);
  }
  return rows;
}

}  // namespace

bool decode_gif(ImageDecoding& decoding) {
  constexpr std::string_view damaged = "the GIF file is damaged or truncated";
  std::string_view rest = decoding.bytes;
  const auto close = [](GifFileType* file) { DGifCloseFile(file, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&rest, read_gif_bytes, nullptr),
                                                          close);
  GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
  if (!gif || !find_gif_frame(gif.get(), control)) return decoding.fail(damaged);
  const GifImageDesc& frame = gif->Image;
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (palette == nullptr || frame.Width == 0) return decoding.fail(damaged);
  const int64_t width = std::max(gif->SWidth, frame.Left + frame.Width);
  if (!decoding.set_size(std::max(gif->SHeight, frame.Top + frame.Height), width, /*channels=*/3)) {
    return false;
  }

  std::vector<uint8_t>& pixels = decoding.image.pixels;
  pixels.assign(decoding.image.size.value_count(), 255);  // The background is white.
  std::vector<GifPixelType> indices(frame.Width);
  for (const int row : gif_row_order(frame)) {
    if (DGifGetLine(gif.get(), indices.data(), frame.Width) != GIF_OK)
      return decoding.fail(damaged);
    uint8_t* to = &pixels[3 * (((frame.Top + row) * width) + frame.Left)];
    for (const GifPixelType index : indices) {
      if (index != control.TransparentColor && index < palette->ColorCount) {
        const GifColorType colour = palette->Colors[index];
        std::ranges::copy(std::array{colour.Red, colour.Green, colour.Blue}, to);
      }
      to += 3;
    }
  }
  return true;
}

}  // namespace edl
