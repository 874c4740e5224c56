#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace edl {

/// A two-way stream that delivers bytes in order and without gaps. No call blocks.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  /// Writes as many of the bytes as fit now, and returns their number.
  virtual size_t write(std::string_view bytes) = 0;
  /// Appends what has arrived to `text`. False once the stream has ended.
  virtual bool read(std::string& text) = 0;
  /// Ends the outgoing direction, so that the other side reads the end of the stream.
  virtual void close_output() = 0;
};

}  // namespace edl
