// IDX, MNIST's format: two zero bytes, a byte for the element type, a byte for the number of axes,
// each axis's length as a big-endian u32, and then the elements.
#include <optional>

#include "core/formats/array_file.h"

namespace edl {
namespace {

std::optional<StoredElement> idx_element_type(std::string_view start) {
  using enum StoredElement::Kind;
  if (start.size() < 4 || start[0] != 0 || start[1] != 0 || start[3] < 1 || start[3] > 4) return {};
  switch (start[2]) {
    case 0x08:
      return StoredElement{.kind = unsigned_integer, .size = 1, .big_endian = true};
    case 0x09:
      return StoredElement{.kind = signed_integer, .size = 1, .big_endian = true};
    case 0x0B:
      return StoredElement{.kind = signed_integer, .size = 2, .big_endian = true};
    case 0x0C:
      return StoredElement{.kind = signed_integer, .size = 4, .big_endian = true};
    case 0x0D:
      return StoredElement{.kind = real, .size = 4, .big_endian = true};
    case 0x0E:
      return StoredElement{.kind = real, .size = 8, .big_endian = true};
    default:
      return std::nullopt;
  }
}

ArrayHeader read_idx_header(Input& input) {
  const auto take_four_bytes = [&input] {
    std::string bytes;
    if (!input.take(4, bytes)) {
      refuse_file({.file = input.path()}, "the file is truncated: it ends inside its IDX header",
                  "copy or download the file again");
    }
    return bytes;
  };
  const std::string magic = take_four_bytes();
  const std::optional<StoredElement> type = idx_element_type(magic);
  if (!type) {
    refuse_file({.file = input.path()}, "the file does not start as an IDX file does",
                "copy or download the file again, or set `data.format`");
  }
  ArrayHeader header{.type = *type};
  while (std::ssize(header.shape) < magic[3]) {
    header.shape.push_back(
        static_cast<int64_t>(read_unsigned(take_four_bytes(), 4, /*big_endian=*/true)));
  }
  return header;
}

}  // namespace

const Format idx_format = {
    .name = "idx",
    .recognises =
        [](std::string_view start, std::string_view name) {
          // A CIFAR file has no header, and its first bytes may look like IDX's by chance.
          return (idx_element_type(start) && !cifar_format.recognises(start, name)) ||
                 name.ends_with("ubyte") || name.ends_with(".idx");
        },
    .open =
        [](Input& input, const Source& source, const ReaderOptions& options) {
          return open_array_file(input, source, options, read_idx_header);
        }};

}  // namespace edl
