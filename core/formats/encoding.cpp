#include "core/formats/encoding.h"

#include <cstring>

#include <fmt/core.h>
#include <utf8proc.h>

#include "core/base/text.h"
#include "core/base/utf8.h"

namespace edl {
namespace {

constexpr size_t decoded_piece_bytes = 64 << 10;
constexpr size_t max_bom_bytes = 4;
constexpr size_t max_refused_line_bytes = 256;
constexpr char never_in_utf8 = '\xFF';

class DecodedBytes final : public ByteSource {
 public:
  DecodedBytes(Input input, const std::string& encoding)
      : input_(std::move(input)), decoder_(encoding) {}

  size_t read(std::span<char> bytes) override {
    while (ready_.empty() && !has_ended_) {
      const std::string_view piece = input_.peek(decoded_piece_bytes);
      text_.clear();
      const size_t decoded = decoder_.decode(piece, text_);
      input_.skip(decoded);
      // `piece` may end inside a character, so only a failure at its first byte means bad text. An
      // invalid UTF-8 byte is then emitted, which the line reader reports with its line number.
      has_ended_ = decoded == 0;
      if (has_ended_ && !piece.empty()) text_ += never_in_utf8;
      ready_ = text_;
    }
    const size_t count = ready_.copy(bytes.data(), bytes.size());
    ready_.remove_prefix(count);
    return count;
  }

  [[nodiscard]] int64_t file_position() const override { return input_.file_position(); }

 private:
  Input input_;
  TextDecoder decoder_;
  std::string text_;
  std::string_view ready_;  // The end of `text_` that has not been read.
  bool has_ended_ = false;
};

/// `stated` is the job's `data.encoding`. Translates Python's `utf-8-sig` and `latin-1`, which
/// iconv does not know.
std::string iconv_name(const std::string& stated) {
  const std::string name = lowercase(stated);
  if (name.empty() || name == "utf-8" || name == "utf-8-sig") return "UTF-8";
  return name == "latin-1" ? "ISO-8859-1" : stated;
}

}  // namespace

// The length of the longest prefix of `text` that is valid UTF-8.
size_t valid_utf8_length(std::string_view text) {
  constexpr uint64_t high_bits = 0x8080808080808080;
  size_t at = 0;
  while (at < text.size()) {
    uint64_t word = high_bits;
    if (at + sizeof word <= text.size()) std::memcpy(&word, text.data() + at, sizeof word);
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t length =
        (word & high_bits) == 0
            ? 8
            : utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at),
                               static_cast<utf8proc_ssize_t>(text.size() - at), &character);
    if (length <= 0) break;
    at += length;
  }
  return at;
}

void convert_to_utf8(Input& input, const std::string& stated_encoding) {
  const std::string_view start = input.peek(max_bom_bytes);
  std::string_view rest = start;
  const std::string encoding = take_byte_order_mark(rest, iconv_name(stated_encoding));
  input.skip(start.size() - rest.size());
  if (encoding != "UTF-8") input.wrap<DecodedBytes>(encoding);
  input.set_encoding(encoding);
}

std::string decode_value(std::string_view bytes, const std::string& stated_encoding,
                         const std::string& file) {
  const std::string encoding = iconv_name(stated_encoding);
  std::string text;
  if (TextDecoder(encoding).decode(bytes, text) == bytes.size() && is_utf8(text)) return text;
  refuse_file(
      {.file = file},
      fmt::format("{} is not {} text", backticked(with_bytes_escaped(bytes)), printable(encoding)),
      "set `data.encoding` to the one that it is in; a column of bytes that are no text "
      "belongs in `data.ids`");
}

void refuse_encoding(const Input& input, int64_t line, std::string_view source) {
  refuse_file({.file = input.path(),
               .line = line,
               .source = with_bytes_escaped(source.substr(0, max_refused_line_bytes))},
              fmt::format("this line is not {} text", printable(input.encoding())),
              "set `data.encoding` to the one that the file was saved in, such as "
              "\"windows-1252\" or \"utf-16\"");
}

}  // namespace edl
