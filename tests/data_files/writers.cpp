#include "tests/data_files/writers.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>
#include <jpeglib.h>
#include <png.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include "core/base/crc32c.h"

namespace edl::test {
namespace {

std::string little_endian(uint64_t number, size_t size) {
  return bytes_of<uint64_t>({number}).substr(0, size);
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string wire_field(unsigned number, std::string_view bytes) {
  return varint((number << 3U) | 2U) + varint(bytes.size()) + std::string(bytes);
}

std::string example_of(std::string_view name, unsigned kind, std::string_view list) {
  return wire_field(1, wire_field(1, wire_field(1, name) + wire_field(2, wire_field(kind, list))));
}

std::string snappy_framed(std::string_view bytes) {
  std::string framed("\xFF\x06\0\0sNaPpY", 10);
  for (size_t at = 0; at < bytes.size(); at += 1U << 16U) {
    const std::string_view piece = bytes.substr(at, 1U << 16U);
    std::string packed;
    snappy::Compress(piece.data(), piece.size(), &packed);
    framed += little_endian((packed.size() + 4) << 8U, 4) + little_endian(masked_crc32c(piece), 4);
    framed += packed;
  }
  return framed;
}

}  // namespace

std::string gzipped(std::string_view bytes) {
  std::string plain(bytes);
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zlib_compressed(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return packed.substr(0, size);
}

std::string zstd_compressed(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

std::string utf16_of(std::string_view latin1) {
  std::string wide = "\xFF\xFE";
  for (const char letter : latin1) wide += {letter, '\0'};
  return wide;
}

std::string idx_file(const Shape& shape, std::string_view bytes) {
  std::string file = {0, 0, 8, static_cast<char>(shape.size())};
  for (const int64_t size : shape) {
    const std::string word = little_endian(size, 4);
    file.append(word.rbegin(), word.rend());
  }
  return file.append(bytes);
}

std::string npy_file(std::string_view type, const Shape& shape, std::string_view bytes,
                     bool column_major) {
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{}, ", size);
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", type,
                  column_major ? "True" : "False", sizes);
  return fmt::format("\x93NUMPY{}{}{}{}", little_endian(1, 2), little_endian(header.size(), 2),
                     header, bytes);
}

std::string png_file(ImageSize size, std::string_view pixels, int bits) {
  constexpr std::array colour_types = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                       PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto write = [](png_structp writer, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(bytes, bytes + count);
  };
  png_set_write_fn(png, &file, write, [](png_structp) {});
  png_set_IHDR(png, info, size.width, size.height, bits, colour_types.at(size.channels - 1),
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  for (size_t at = 0; at < pixels.size(); at += pixels.size() / size.height) {
    png_write_row(png, reinterpret_cast<png_const_bytep>(pixels.data() + at));
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

std::string jpeg_file(ImageSize size, std::string_view pixels) {
  constexpr std::array colour_spaces = {JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_CMYK};
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long count = 0;  // NOLINT(google-runtime-int): libjpeg's type.
  jpeg_mem_dest(&jpeg, &bytes, &count);
  jpeg.image_width = size.width;
  jpeg.image_height = size.height;
  jpeg.input_components = size.channels;
  jpeg.in_color_space = colour_spaces.at(size.channels - 1);
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  std::vector<JSAMPLE> rows(pixels.begin(), pixels.end());
  for (size_t at = 0; at < rows.size(); at += rows.size() / size.height) {
    JSAMPROW row = rows.data() + at;
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  std::string file(bytes, bytes + count);
  jpeg_destroy_compress(&jpeg);
  std::free(bytes);
  return file;
}

std::string bytes_feature(std::string_view name, const std::vector<std::string>& values) {
  std::string list;
  for (const std::string& value : values) list += wire_field(1, value);
  return example_of(name, 1, list);
}

std::string float_feature(std::string_view name, const std::vector<float>& values) {
  return example_of(name, 2, values.empty() ? "" : wire_field(1, bytes_of(values)));
}

std::string integer_feature(std::string_view name, const std::vector<int64_t>& values) {
  std::string packed;
  for (const int64_t value : values) packed += varint(value);
  return example_of(name, 3, wire_field(1, packed));
}

std::string tfrecord_file(const std::vector<std::string>& examples) {
  std::string file;
  for (const std::string& example : examples) {
    const std::string length = little_endian(example.size(), 8);
    file += length + little_endian(masked_crc32c(length), 4);
    file += example + little_endian(masked_crc32c(example), 4);
  }
  return file;
}

std::string recordio_chunk(const std::vector<std::string>& examples,
                           RecordioCompressor compressor) {
  std::string payload;
  for (const std::string& example : examples) payload += little_endian(example.size(), 4) + example;
  if (compressor == RecordioCompressor::snappy) payload = snappy_framed(payload);
  if (compressor == RecordioCompressor::gzip) payload = gzipped(payload);
  return recordio_frame(payload, compressor, examples.size());
}

std::string recordio_frame(std::string_view payload, RecordioCompressor compressor,
                           size_t records) {
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(payload.data()), payload.size());
  return bytes_of<uint32_t>({0x01020304, static_cast<uint32_t>(checksum),
                             static_cast<uint32_t>(compressor),
                             static_cast<uint32_t>(payload.size()), static_cast<uint32_t>(records)})
      .append(payload);
}

}  // namespace edl::test
