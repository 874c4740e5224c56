#include "core/base/utf8.h"

#include <array>
#include <cerrno>
#include <utility>

#include <fmt/core.h>
#include <iconv.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace edl {
namespace {

iconv_t open_converter(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) != -1) return converter;
  refuse_key("data.encoding", fmt::format("the encoding {} is unknown", backticked(encoding)),
             "usual ones are `utf-8`, `utf-16`, `latin1` and `windows-1252`; "
             "`iconv -l` lists all");
}

}  // namespace

TextDecoder::TextDecoder(const std::string& encoding)
    : converter_(open_converter(encoding), iconv_close) {}

// Appends to `text` up to the first invalid or incomplete character, and returns the bytes used.
// Empty `bytes` signal the end of the input.
size_t TextDecoder::decode(std::string_view bytes, std::string& text) {
  char* from = bytes.empty() ? nullptr : const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  for (bool is_full = true; is_full;) {
    std::array<char, 16 << 10> piece;
    char* to = piece.data();
    size_t room = piece.size();
    is_full = iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX && errno == E2BIG;
    text.append(piece.data(), to);
  }
  return bytes.size() - left;
}

std::string take_byte_order_mark(std::string_view& bytes, const std::string& otherwise) {
  using namespace std::string_view_literals;
  for (const auto& [mark, encoding] : {std::pair{"\xEF\xBB\xBF"sv, "UTF-8"},
                                       {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                       {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                       {"\xFF\xFE"sv, "UTF-16LE"},
                                       {"\xFE\xFF"sv, "UTF-16BE"}}) {
    if (!bytes.starts_with(mark)) continue;
    bytes.remove_prefix(mark.size());
    return encoding;
  }
  return otherwise;
}

// Converts to UTF-8, and writes each byte that is invalid in `encoding` as `\xNN`.
std::string with_bytes_escaped(std::string_view bytes, const std::string& encoding) {
  TextDecoder decoder(encoding);
  std::string text;
  for (;;) {
    bytes.remove_prefix(decoder.decode(bytes, text));
    if (bytes.empty()) return text;
    text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    bytes.remove_prefix(1);
  }
}

}  // namespace edl
