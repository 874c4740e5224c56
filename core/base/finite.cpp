#include "core/base/finite.h"

#include <bit>
#include <cstdint>

namespace edl {

bool all_finite(std::span<const float> values) {
  // Adding 1 to the exponent carries into the sign bit only for an infinity or a NaN.
  constexpr uint32_t exponent = 0x7F800000U;
  constexpr uint32_t exponent_one = 0x00800000U;
  const float* data = values.data();
  const size_t count = values.size();
  uint32_t carries = 0;
#pragma omp simd reduction(| : carries)
  for (size_t i = 0; i < count; ++i) {
    carries |= (std::bit_cast<uint32_t>(data[i]) & exponent) + exponent_one;
  }
  return (carries >> 31U) == 0;
}

}  // namespace edl
