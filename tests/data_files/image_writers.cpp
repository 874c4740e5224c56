#include "tests/data_files/image_writers.h"

#include <algorithm>
#include <array>
#include <vector>

#include <gif_lib.h>
#include <sys/mman.h>
#include <tiffio.h>
#include <unistd.h>
#include <webp/encode.h>
#include <zlib.h>

#include "core/base/descriptor.h"
#include "core/formats/input.h"
#include "tests/data_files/writers.h"

namespace edl::test {

std::string webp_file(ImageSize size, std::string_view pixels) {
  uint8_t* bytes = nullptr;
  const size_t count = WebPEncodeLosslessRGB(reinterpret_cast<const uint8_t*>(pixels.data()),
                                             size.width, size.height, 3 * size.width, &bytes);
  std::string file(bytes, bytes + count);
  WebPFree(bytes);
  return file;
}

std::string bmp_file(ImageSize size, std::string_view pixels) {
  std::string rows;
  for (int64_t y = size.height - 1; y >= 0; --y) {
    for (int64_t x = 0; x < size.width; ++x) {
      const std::string_view rgb = pixels.substr(3 * ((y * size.width) + x), 3);
      rows.append(rgb.rbegin(), rgb.rend());
    }
    while (rows.size() % 4 != 0) rows += '\0';
  }
  const auto file_size = static_cast<int32_t>(54 + rows.size());
  constexpr int32_t one_plane_of_24_bits = 0x00180001;
  return "BM" +
         bytes_of<int32_t>({file_size, 0, 54, 40, size.width, size.height, one_plane_of_24_bits, 0,
                            0, 0, 0, 0, 0}) +
         rows;
}

std::string gif_file(ImageSize size, std::string_view pixels) {
  std::string file;
  const auto write = [](GifFileType* gif, const GifByteType* bytes, int count) {
    static_cast<std::string*>(gif->UserData)->append(bytes, bytes + count);
    return count;
  };
  std::array<GifColorType, 256> greys{};
  for (size_t i = 0; i < greys.size(); ++i)
    greys.at(i).Red = greys.at(i).Green = greys.at(i).Blue = i;
  const ColorMapObject palette{.ColorCount = 256, .BitsPerPixel = 8, .Colors = greys.data()};
  GifFileType* gif = EGifOpen(&file, write, nullptr);
  EGifPutScreenDesc(gif, size.width, size.height, 8, 0, &palette);
  EGifPutImageDesc(gif, 0, 0, size.width, size.height, true, nullptr);
  std::vector<GifPixelType> indices(pixels.begin(), pixels.end());
  for (const auto& [first, step] : {std::pair{0, 8}, {4, 8}, {2, 4}, {1, 2}}) {
    for (int64_t y = first; y < size.height; y += step) {
      EGifPutLine(gif, &indices[y * size.width], size.width);
    }
  }
  EGifCloseFile(gif, nullptr);
  return file;
}

std::string tiff_file(ImageSize size, std::string_view pixels, TiffLayout layout) {
  const Descriptor memory(::memfd_create("tiff", 0));
  TIFF* tiff = TIFFFdOpen(::dup(memory.get()), "tiff", "w");
  const int colours = size.channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
  for (const auto& [tag, value] : {std::pair{TIFFTAG_IMAGEWIDTH, size.width},
                                   {TIFFTAG_IMAGELENGTH, size.height},
                                   {TIFFTAG_SAMPLESPERPIXEL, size.channels},
                                   {TIFFTAG_BITSPERSAMPLE, layout.bits},
                                   {TIFFTAG_PHOTOMETRIC, colours},
                                   {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
                                   {TIFFTAG_COMPRESSION, COMPRESSION_LZW},
                                   {TIFFTAG_ORIENTATION, layout.orientation}}) {
    TIFFSetField(tiff, tag, value);
  }
  std::string rows(pixels);
  const int64_t pixel_bytes = size.channels * layout.bits / 8;
  const int64_t side = layout.tile;
  if (side == 0) {
    TIFFWriteEncodedStrip(tiff, 0, rows.data(), std::ssize(rows));
  } else {
    TIFFSetField(tiff, TIFFTAG_TILEWIDTH, layout.tile);
    TIFFSetField(tiff, TIFFTAG_TILELENGTH, layout.tile);
  }
  for (int64_t top = 0; side > 0 && top < size.height; top += side) {
    for (int64_t left = 0; left < size.width; left += side) {
      std::string tile(side * side * pixel_bytes, '\0');
      for (int64_t y = 0; y < std::min(side, size.height - top); ++y) {
        rows.copy(&tile[y * side * pixel_bytes], side * pixel_bytes,
                  (((top + y) * size.width) + left) * pixel_bytes);
      }
      TIFFWriteTile(tiff, tile.data(), left, top, 0, 0);
    }
  }
  TIFFClose(tiff);
  return std::string(
      Input::open_as_stored("/proc/self/fd/" + std::to_string(memory.get())).peek(SIZE_MAX));
}

std::string with_orientation(std::string file, int orientation) {
  using namespace std::string_literals;
  // A little-endian TIFF header, and a directory with one entry: tag 0x112, one 16-bit number.
  const std::string exif =
      "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + bytes_of<int32_t>({orientation, 0});
  if (!file.starts_with("\x89PNG")) {
    return file.insert(2, "\xFF\xE1\0"s + static_cast<char>(exif.size() + 8) + "Exif\0\0"s + exif);
  }
  const std::string chunk = "eXIf" + exif;
  const auto big_endian = [](uint32_t number) {
    return bytes_of<uint32_t>({__builtin_bswap32(number)});
  };
  constexpr size_t after_png_header = 33;
  return file.insert(
      after_png_header,
      big_endian(exif.size()) + chunk +
          big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size())));
}

}  // namespace edl::test
