// Random numbers that are pure functions of a key, and so the same in any process and call order.
// Changing any result of these functions changes how old runs resume.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

#include "core/base/maths.h"

namespace edl {

/// A bijection that spreads every input bit over the output (SplitMix64's finaliser).
constexpr uint64_t mix_bits(uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31U);
}

/// `RandomKey(seed).with("dropout").with(epoch).uniform(i)` is the i-th number of that stream.
class RandomKey {
 public:
  constexpr explicit RandomKey(uint64_t seed = 0) : state_(mix_bits(seed + golden)) {}

  /// Derives the key of an independent stream.
  [[nodiscard]] constexpr RandomKey with(uint64_t part) const {
    return RandomKey(state_ ^ mix_bits(part + golden));
  }

  [[nodiscard]] constexpr RandomKey with(std::string_view part) const {
    RandomKey key = with(part.size());
    for (const char letter : part) key = key.with(static_cast<unsigned char>(letter));
    return key;
  }

  [[nodiscard]] constexpr uint64_t bits(uint64_t index) const {
    return mix_bits(state_ + ((index + 1) * golden));
  }

  /// An integer in [0, bound).
  [[nodiscard]] constexpr uint64_t below(uint64_t index, uint64_t bound) const {
    return static_cast<uint64_t>((static_cast<__uint128_t>(bits(index)) * bound) >> 64U);
  }

  /// A number in [0, 1).
  [[nodiscard]] constexpr float uniform(uint64_t index) const {
    return static_cast<float>(bits(index) >> 40U) * 0x1p-24F;
  }

  /// A normally distributed number with mean 0 and variance 1.
  [[nodiscard]] float normal(uint64_t index) const {
    const uint64_t word = bits(index);
    const float radial = static_cast<float>((word >> 40U) + 1) * 0x1p-24F;
    const float angle = static_cast<float>(word & 0xFFFFFFU) * 0x1p-23F * std::numbers::pi_v<float>;
    return std::sqrt(-2 * static_cast<float>(maths::log(radial))) *
           static_cast<float>(maths::cos(angle));
  }

 private:
  static constexpr uint64_t golden = 0x9E3779B97F4A7C15ULL;  // 2⁶⁴ / the golden ratio
  uint64_t state_;
};

}  // namespace edl
