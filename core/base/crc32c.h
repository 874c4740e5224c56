#pragma once

#include <cstdint>
#include <string_view>

namespace edl {

/// CRC-32C, rotated and offset as TFRecord and Snappy's framing store it. `bytes` must be shorter
/// than 2 GiB.
uint32_t masked_crc32c(std::string_view bytes);

}  // namespace edl
