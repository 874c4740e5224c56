// Converts text from any encoding to UTF-8, through iconv.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace edl {

class TextDecoder {
 public:
  /// Throws a UserError when iconv does not know the encoding.
  explicit TextDecoder(const std::string& encoding);

  /// Appends to `text` the characters at the start of `bytes`, up to the first that is invalid or
  /// cut short, and returns the number of bytes used. Empty `bytes` signal the end of the input.
  size_t decode(std::string_view bytes, std::string& text);

 private:
  std::unique_ptr<void, int (*)(void*)> converter_;
};

/// Removes the byte order mark that `bytes` start with, and returns its encoding. Without a mark it
/// returns `otherwise`.
std::string take_byte_order_mark(std::string_view& bytes, const std::string& otherwise = "UTF-8");

/// Decodes any bytes for display. A byte that is invalid in the encoding becomes `\xe9` or the
/// like.
std::string with_bytes_escaped(std::string_view bytes, const std::string& encoding = "UTF-8");

}  // namespace edl
