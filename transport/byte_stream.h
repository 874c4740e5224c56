#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace edl {

/// Bytes in both directions, in order and without gaps. No call blocks.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  /// Writes as many of the bytes as fit now, and returns their number.
  virtual size_t write(std::string_view bytes) = 0;
  /// Appends what has arrived to `text`. False once the stream has ended.
  virtual bool read(std::string& text) = 0;
  /// Ends the stream for its reader.
  virtual void close_output() = 0;
};

}  // namespace edl
