// A data file's text is UTF-8, or in the encoding that its byte order mark or the job states.
// `stated_encoding` is the job's `data.encoding`, where empty means UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "core/formats/input.h"

namespace edl {

inline bool is_ascii_text(std::string_view text) {
  unsigned bits = 0;
  for (const char letter : text) bits |= static_cast<unsigned char>(letter);
  return bits < 0x80;
}

/// The length of the longest prefix of `text` that is valid UTF-8.
size_t valid_utf8_length(std::string_view text);

inline bool is_utf8(std::string_view text) { return valid_utf8_length(text) == text.size(); }

/// Makes `input` yield UTF-8 with no byte order mark, and sets its `encoding`. Bytes that are not
/// in the encoding become invalid UTF-8, which the line reader later refuses with a line number.
void convert_to_utf8(Input& input, const std::string& stated_encoding);

/// Converts a column name or a value from the stated encoding to UTF-8, for formats such as
/// Parquet that cannot be converted as a stream. Throws, naming `file`, if the bytes are invalid.
std::string decode_value(std::string_view bytes, const std::string& stated_encoding,
                         const std::string& file);

/// Throws for a line whose bytes, `source`, are not in the input's encoding.
[[noreturn]] void refuse_encoding(const Input& input, int64_t line, std::string_view source);

}  // namespace edl
