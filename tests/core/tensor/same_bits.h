// What the tests of kernels share: data, and the comparison with a plain scalar reference.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include <doctest/doctest.h>

#include "core/base/random.h"
#include "core/tensor/parallel.h"
#include "core/tensor/tensor.h"

namespace edl::test::kernels {

using Numbers = std::vector<float>;
using Integers = std::vector<int64_t>;

inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr std::array odd_floats{0.0F,  -0.0F, 1.0F,   -1.0F,  2.0F, 3.0F, -3.0F, 0.5F,
                                       -2.5F, 1e30F, -3e38F, 1e-30F, inf,  -inf, nan};

/// Uniform in [-size, size).
inline Numbers random_numbers(int64_t count, uint64_t seed, float size = 3) {
  const RandomKey key(seed);
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = (key.uniform(i) - 0.5F) * 2 * size;
  return numbers;
}

/// Replaces about one number in `rarity` by one of `odd_floats`.
inline Numbers with_odd_floats(Numbers numbers, uint64_t seed, uint64_t rarity = 4) {
  const RandomKey key = RandomKey(seed).with("odd");
  for (size_t i = 0; i < numbers.size(); ++i) {
    const uint64_t choice = key.below(i, rarity * odd_floats.size());
    if (choice < odd_floats.size()) numbers[i] = odd_floats[choice];
  }
  return numbers;
}

/// Which NaN an operation gives is left to the compiler.
inline bool same_bits(float a, float b) {
  return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

inline void check_bits(ConstFloats actual, ConstFloats expected) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    if (same_bits(actual[i], expected[i])) continue;
    FAIL_CHECK("element " << i << " is " << actual[i] << ", and " << actual[i] - expected[i]
                          << " away from " << expected[i]);
    return;
  }
}

inline void with_each_thread_count(const std::function<void()>& check) {
  for (const int threads : {1, 2, 3, 7}) {
    CAPTURE(threads);
    const ComputeScope scope(threads);
    check();
  }
}

/// The error in units of the last place of `exact` as a float. Infinite if only one is finite.
inline double ulp_error(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(actual)) {
    return same_bits(actual, rounded) ? 0 : double{inf};
  }
  const int exponent = rounded == 0 ? -126 : std::max(std::ilogb(rounded), -126);
  return std::ldexp(std::abs(actual - exact), 23 - exponent);
}

/// The sum of a row, in the order that the kernels promise for fewer than 65,536 terms.
inline float reference_sum(int64_t count, const std::function<float(int64_t)>& term) {
  double total = 0;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(i + 1024, count);
    std::array<float, 32> lanes{};
    const auto add_groups = [&](int size) {
      for (; i + size <= end; i += size) {
        for (int lane = 0; lane < size; ++lane) lanes[lane] += term(i + lane);
      }
    };
    const auto fold = [&](std::initializer_list<int> sizes) {
      for (const int size : sizes) {
        for (int lane = 0; lane < size; ++lane) lanes[lane] += lanes[lane + size];
      }
    };
    add_groups(32);
    fold({16, 8});
    add_groups(8);
    fold({4, 2, 1});
    add_groups(1);
    total += lanes[0];
  }
  return static_cast<float>(total);
}

template <typename Element>
Tensor vector_tensor(std::vector<Element>& elements) {
  return {reinterpret_cast<std::byte*>(elements.data()),
          sizeof(Element) == 8 ? ElementType::int64 : ElementType::float32,
          1,
          {std::ssize(elements)},
          {1}};
}

}  // namespace edl::test::kernels
