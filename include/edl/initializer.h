#pragma once

#include <cstdint>

namespace edl {

/// How a tensor's first values are drawn.
struct Initializer {
  enum class Kind : uint8_t { constant, uniform, normal };

  Kind kind = Kind::constant;
  float scale = 0;  // The constant, the b of the range [-b, b], or the standard deviation.
};

}  // namespace edl
