#include "core/base/crc32c.h"

#include <bit>

#include <isa-l/crc.h>

namespace edl {

// The CRC is masked (rotated and offset) as TFRecord and Snappy's framing format store it.
uint32_t masked_crc32c(std::string_view bytes) {
  constexpr uint32_t mask_offset = 0xA282EAD8;
  auto* first = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return std::rotr(~crc32_iscsi(first, static_cast<int>(bytes.size()), ~0U), 15) + mask_offset;
}

}  // namespace edl
