// The bytes of data files, made in memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/shape.h"
#include "core/formats/reader.h"

namespace edl::test {

std::string gzipped(std::string_view bytes);
std::string zlib_compressed(std::string_view bytes);
std::string zstd_compressed(std::string_view bytes);
/// Little-endian, with a byte order mark. The text has no character past U+00FF.
std::string utf16_of(std::string_view latin1);

template <typename T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// An IDX array of unsigned bytes.
std::string idx_file(const Shape& shape, std::string_view bytes);
std::string npy_file(std::string_view type, const Shape& shape, std::string_view bytes,
                     bool column_major = false);

/// 1 to 4 channels: grey, with alpha, RGB, with alpha. With 16 bits, two bytes a value.
std::string png_file(ImageSize size, std::string_view pixels, int bits = 8);
/// 1, 3 or 4 channels: grey, RGB, or CMYK as Adobe stores it.
std::string jpeg_file(ImageSize size, std::string_view pixels);

/// Each returns a tf.Example with one feature. Concatenating examples merges their features.
std::string bytes_feature(std::string_view name, const std::vector<std::string>& values);
std::string float_feature(std::string_view name, const std::vector<float>& values);
std::string integer_feature(std::string_view name, const std::vector<int64_t>& values);

std::string tfrecord_file(const std::vector<std::string>& examples);

enum class RecordioCompressor : uint8_t { none, snappy, gzip };
/// One chunk. Joined end to end, chunks are a file.
std::string recordio_chunk(const std::vector<std::string>& examples, RecordioCompressor compressor);
/// A chunk around any payload.
std::string recordio_frame(std::string_view payload, RecordioCompressor compressor, size_t records);

}  // namespace edl::test
