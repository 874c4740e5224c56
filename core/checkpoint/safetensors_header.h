// The JSON header of a safetensors file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/shape.h"

namespace edl {

/// The limit that the safetensors format sets.
inline constexpr int64_t max_safetensors_header_bytes = 100'000'000;

struct TensorEntry {
  std::string name;
  std::string dtype;  // As the format spells it: `F32`, `U64`, ...
  Shape shape;
  int64_t offset = 0;  // Bytes from the end of the header. Ignored when writing a header.
};

using FileMetadata = std::map<std::string, std::string>;

/// The size of one element, or 0 for an unknown dtype.
int64_t dtype_bytes(std::string_view dtype);

/// Returns the tensors in the order of their offsets. They must cover the `data_bytes` after the
/// header without a gap. Throws a UserError that names `path` for an invalid header.
std::vector<TensorEntry> parse_safetensors_header(std::string_view text, int64_t data_bytes,
                                                  const std::string& path);

/// The entries of a valid header's `__metadata__` that are text.
FileMetadata parse_safetensors_metadata(std::string_view text);

/// A header that lays the tensors out in order, padded so that the data is aligned to 8 bytes.
std::string safetensors_header(const std::vector<TensorEntry>& tensors,
                               const FileMetadata& metadata);

[[noreturn]] void throw_not_safetensors(const std::string& path, const std::string& cause);

}  // namespace edl
