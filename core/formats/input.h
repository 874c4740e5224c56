// A file as a stream of bytes, decompressed when it is gzip, zlib or zstd.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/file_system.h"

namespace edl {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Reads into `bytes` and returns the count, which is 0 only at the end of the stream.
  virtual size_t read(std::span<char> bytes) = 0;
  /// The number of bytes read so far from the file on disk.
  [[nodiscard]] virtual int64_t file_position() const = 0;
};

/// A buffered stream with lookahead. All failures are UserErrors that name the file.
class Input {
 public:
  Input(std::string path, std::unique_ptr<ByteSource> source)
      : path_(std::move(path)), source_(std::move(source)) {}

  static Input open(const std::string& path);
  static Input open_as_stored(const std::string& path);  // Not decompressed.
  /// Reads `bytes` as if they were a file. They must outlive the result.
  static Input of_bytes(std::string name, std::string_view bytes);

  /// The next `count` bytes, or all that are left. Valid until the next call of `peek`.
  std::string_view peek(size_t count);
  /// Consumes bytes that `peek` has shown.
  void skip(size_t count);
  /// Consumes the next `count` bytes and appends them to `bytes`. False if the file ends too soon.
  bool take(size_t count, std::string& bytes);

  /// Filters the rest of the stream through a `Layer`: a ByteSource that reads from an Input.
  template <typename Layer, typename... Arguments>
  void wrap(const Arguments&... arguments) {
    std::string path = path_;
    auto layer = std::make_unique<Layer>(std::move(*this), arguments...);
    *this = Input(std::move(path), std::move(layer));
    is_as_stored_ = false;
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The encoding that a text file was saved in, before its conversion to UTF-8.
  [[nodiscard]] const std::string& encoding() const { return encoding_; }
  void set_encoding(std::string encoding) { encoding_ = std::move(encoding); }
  /// False once the bytes pass through a layer, such as gzip's.
  [[nodiscard]] bool is_as_stored() const { return is_as_stored_; }
  /// The number of bytes consumed from this stream, counted after any decompression.
  [[nodiscard]] int64_t offset() const { return offset_; }
  [[nodiscard]] int64_t file_position() const { return source_->file_position(); }

 private:
  std::string path_;
  std::string encoding_ = "UTF-8";
  std::unique_ptr<ByteSource> source_;
  std::string buffer_;  // [begin_, end_) has been read and not consumed.
  size_t begin_ = 0;
  size_t end_ = 0;
  int64_t offset_ = 0;
  bool is_as_stored_ = true;
};

/// Opens a file for random access, as Parquet needs. Any thread may read the result.
std::unique_ptr<InputFile> open_data_file(const std::string& path);

/// Decompresses `input` from here on, if it starts like gzip, zlib or zstd.
void decompress(Input& input);

/// Throws the UserError for a mistake in a data file.
[[noreturn]] void refuse_file(Place place, std::string message, std::string hint);

/// An unsigned number of `size` bytes at the start of `bytes`.
constexpr uint64_t read_unsigned(std::string_view bytes, size_t size, bool big_endian = false) {
  uint64_t number = 0;
  for (size_t i = 0; i < size; ++i) {
    number = (number << 8U) | static_cast<unsigned char>(bytes[big_endian ? i : size - 1 - i]);
  }
  return number;
}

}  // namespace edl
