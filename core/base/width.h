#pragma once

#include <cstdint>
#include <type_traits>

namespace edl {

/// Calls `body(width)`, passing common embedding widths as compile-time constants so loops unroll.
template <typename Body>
void with_constant_width(int64_t width, const Body& body) {
  switch (width) {
    case 1:
      return body(std::integral_constant<int64_t, 1>());
    case 8:
      return body(std::integral_constant<int64_t, 8>());
    case 16:
      return body(std::integral_constant<int64_t, 16>());
    default:
      return body(width);
  }
}

}  // namespace edl
