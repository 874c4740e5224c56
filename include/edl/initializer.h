#pragma once

#include <cstdint>

namespace edl {

/// How a tensor's initial values are drawn.
struct Initializer {
  enum class Kind : uint8_t { constant, uniform, normal };

  Kind kind = Kind::constant;
  /// By `kind`: the constant, the bound b of the uniform range [-b, b], or the standard deviation.
  float scale = 0;
};

}  // namespace edl
