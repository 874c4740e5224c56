// NumPy's .npy: a magic string, a version, and a Python dictionary with `descr`, `fortran_order`
// and `shape`. Nothing in it is ever evaluated or unpickled.
#include <bit>
#include <optional>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/array_file.h"

namespace edl {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr size_t max_npy_header_bytes = 1 << 16;
constexpr uint64_t max_npy_text_length = 1 << 16;

[[noreturn]] void refuse_npy_header(const Input& input) {
  refuse_file({.file = input.path()}, "the header of this .npy file is damaged or truncated",
              "save the array again with `numpy.save`");
}

/// The rest of the dictionary's text, starting at the value of `key`.
std::string_view npy_value(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  return colon == std::string_view::npos ? "" : trimmed(dictionary.substr(colon + 1));
}

/// `value` starts with a quoted type, such as '<f4'.
std::optional<StoredElement> npy_element_type(std::string_view value) {
  using enum StoredElement::Kind;
  const size_t end = value.empty() ? 0 : value.find(value[0], 1);
  if (end < 4 || end == std::string_view::npos || value[0] == '[') return std::nullopt;
  const uint64_t size = parse_index(value.substr(3, end - 3)).value_or(0);
  if (size == 0 || size > max_npy_text_length) return std::nullopt;
  StoredElement type{.size = size, .big_endian = value[1] == '>'};
  const char letter = value[2];
  if (letter == 'S' || letter == 'U') {
    type.kind = letter == 'S' ? bytes : utf32;
    type.size *= letter == 'S' ? 1 : 4;
    return type;
  }
  if (size > 8 || !std::has_single_bit(size)) return std::nullopt;
  if (letter == 'u' || letter == 'b') return type;  // The default kind is an unsigned integer.
  type.kind = letter == 'i' ? signed_integer : real;
  return letter == 'i' || (letter == 'f' && size > 1) ? std::optional(type) : std::nullopt;
}

/// `value` starts with a tuple, such as (3, 4).
std::optional<Shape> npy_shape(std::string_view value) {
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string_view::npos) return std::nullopt;
  Shape shape;
  for (std::string_view rest = trimmed(value.substr(1, end - 1)); !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    std::string_view digits = trimmed(rest.substr(0, comma));
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2's suffix for a long integer.
    const std::optional<uint64_t> size = parse_index(digits);
    if (!size || *size > INT64_MAX) return std::nullopt;
    shape.push_back(static_cast<int64_t>(*size));
    rest = trimmed(rest.substr(std::min(comma + 1, rest.size())));
  }
  return shape;
}

ArrayHeader read_npy_header(Input& input) {
  std::string start;
  if (!input.take(npy_magic.size() + 2, start) || !start.starts_with(npy_magic)) {
    refuse_npy_header(input);
  }
  std::string length;
  std::string dictionary;
  if (!input.take(start[npy_magic.size()] == 1 ? 2 : 4, length)) refuse_npy_header(input);
  const size_t size = read_unsigned(length, length.size());
  if (size > max_npy_header_bytes || !input.take(size, dictionary)) refuse_npy_header(input);

  const std::optional<Shape> shape = npy_shape(npy_value(dictionary, "'shape'"));
  if (!shape) refuse_npy_header(input);
  const std::string_view descr = npy_value(dictionary, "'descr'");
  const std::optional<StoredElement> type = npy_element_type(descr);
  if (!type) {
    refuse_file({.file = input.path()},
                fmt::format("the array's type {} is not a plain number or text",
                            backticked(descr.substr(0, descr.find(',')))),
                "convert it first, as with `array.astype(\"float32\")` or `array.astype(str)`");
  }
  return {.type = *type,
          .shape = *shape,
          .column_major = npy_value(dictionary, "'fortran_order'").starts_with("True")};
}

}  // namespace

const Format npy_format = {
    .name = "npy",
    .recognises =
        [](std::string_view start, std::string_view name) {
          return start.starts_with(npy_magic) || name.ends_with(".npy");
        },
    .open =
        [](Input& input, const Source& source, const ReaderOptions& options) {
          return open_array_file(input, source, options, read_npy_header);
        }};

}  // namespace edl
