// Elementary functions of one float, made of IEEE operations alone, so that every CPU gives the
// same bits. They have no branches that stop a loop from vectorising, and are right to a few units
// in the last place, in the tails too.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "core/tensor/lanes.h"

namespace edl::float_maths {

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
/// ln 2 - float(ln 2)
inline constexpr auto ln2_rest =
    static_cast<float>(std::numbers::ln2 - double{std::numbers::ln2_v<float>});

/// first + x (second + x (third + ...))
template <typename Real, typename... Rest>
[[gnu::always_inline]] inline Real polynomial(Real x, Real first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return std::fma(polynomial(x, rest...), x, first);
  }
}

/// Like std::clamp. NaN stays NaN.
template <typename Real>
[[gnu::always_inline]] inline Real clamped(Real x, Real low, Real high) {
  const Real raised = x < low ? low : x;
  return raised > high ? high : raised;
}

/// min(|x|, limit), and `limit` for NaN. Comparing the bits as integers takes one instruction.
[[gnu::always_inline]] inline float abs_at_most(float x, float limit) {
  return std::bit_cast<float>(
      std::min(std::bit_cast<int32_t>(std::abs(x)), std::bit_cast<int32_t>(limit)));
}

/// Returns NaN if `x` is NaN, and otherwise `y`.
[[gnu::always_inline]] inline float keep_nan(float x, float y) {
  return std::bit_cast<float>(std::bit_cast<int32_t>(y) | -static_cast<int32_t>(std::isnan(x)));
}

/// 2ⁿ for n in [-126, 127].
[[gnu::always_inline]] inline float power_of_two(int32_t n) {
  return std::bit_cast<float>((static_cast<uint32_t>(n) + 127U) << 23U);
}

/// The number 2^exponent (1 + excess).
struct Exponential {
  int32_t exponent;
  float excess;
};

/// Computes eˣ as an `Exponential`, for |x| < 128.
[[gnu::always_inline]] inline Exponential split_exponential(float x) {
  constexpr float rounder = 0x1.8p23F;  // Adding this rounds to an integer, held in the low bits.
  const float shifted = std::fma(x, std::numbers::log2e_v<float>, rounder);
  const float n = shifted - rounder;
  const float r = std::fma(n, -ln2_rest, std::fma(n, -std::numbers::ln2_v<float>, x));
  const float series =
      polynomial(r, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
  return {static_cast<int32_t>(std::bit_cast<uint32_t>(shifted) - std::bit_cast<uint32_t>(rounder)),
          std::fma(r * r, series, r)};
}

[[gnu::always_inline]] inline float exp(float x) {
  const auto [exponent, excess] = split_exponential(std::copysign(abs_at_most(x, 105), x));
  // 2^exponent is applied as two factors, since one cannot reach the denormals or infinity.
  const float first_factor = power_of_two(exponent >> 1);
  return keep_nan(
      x, std::fma(excess, first_factor, first_factor) * power_of_two(exponent - (exponent >> 1)));
}

/// eˣ for x in [-127, 0], with less work than `exp`.
[[gnu::always_inline]] inline float exp_of_negative(float x) {
  const auto [exponent, excess] = split_exponential(x);
  return std::fma(excess, 0x1p-64F, 0x1p-64F) * power_of_two(exponent + 64);
}

/// x = 2^exponent (1 + excess), where 1 + excess lies within a factor of √2 of 1.
[[gnu::always_inline]] inline Exponential split_positive(float x) {
  constexpr auto least = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const bool denormal = x < std::numeric_limits<float>::min();
  const uint32_t above = std::bit_cast<uint32_t>(x * (denormal ? 0x1p23F : 1)) - least;
  return {(static_cast<int32_t>(above) >> 23) - (denormal ? 23 : 0),
          std::bit_cast<float>((above & 0x7FFFFFU) + least) - 1};
}

/// log(x) for finite x > 0. With s = f / (2 + f), log(1 + f) = 2 atanh s, and 2 s = f - s f.
[[gnu::always_inline]] inline float log_of_positive(float x) {
  const auto [exponent, f] = split_positive(x);
  const auto n = static_cast<float>(exponent);
  const float s = f / (2 + f);
  const float series = polynomial(s * s, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const float small = std::fma(s, std::fma(s * s, series, -f), n * ln2_rest);
  return std::fma(n, std::numbers::ln2_v<float>, f + small);
}

[[gnu::always_inline]] inline float log(float x) {
  float y = log_of_positive(x);
  y = x < float_infinity ? y : x;
  y = x == 0 ? -float_infinity : y;
  return x < 0 ? not_a_number : y;
}

/// log(1 + x) for finite x ≥ 0. The second term restores what rounding 1 + x lost.
[[gnu::always_inline]] inline float log1p(float x) {
  const float sum = 1 + x;
  return log_of_positive(sum) + ((x - (sum - 1)) / sum);
}

[[gnu::always_inline]] inline float sigmoid(float x) {
  const float small = exp_of_negative(-abs_at_most(x, 105));
  return keep_nan(x, (x < 0 ? small : 1) / (1 + small));
}

[[gnu::always_inline]] inline float softplus(float x) {
  return (x < 0 ? 0 : x) + log1p(exp_of_negative(-abs_at_most(x, 105)));
}

[[gnu::always_inline]] inline float tanh(float x) {
  const auto [exponent, excess] = split_exponential(2 * abs_at_most(x, 10));
  const float scale = power_of_two(exponent);
  const float expm1_2x = std::fma(excess, scale, scale - 1);  // e^(2 |x|) - 1
  return keep_nan(x, std::copysign(expm1_2x / (expm1_2x + 2), x));
}

/// e^(-x² / 2) for |x| ≤ 15. The last factor restores what rounding x² lost.
[[gnu::always_inline]] inline float gaussian(float x) {
  const float exponent = -0.5F * x * x;
  const float rough = exp_of_negative(exponent);
  return std::fma(rough, std::fma(-0.5F * x, x, -exponent), rough);
}

/// The standard normal distribution's mass above x, divided by `gaussian(x)`, for x in [0, 15].
/// The polynomial is a minimax fit of the relative error.
[[gnu::always_inline]] inline float normal_tail_ratio(float x) {
  const float t = 1 / (x + 4);
  return t * polynomial((x - 4) * t, 0.75528514F, -0.6078966F, 0.38713637F, -0.18652233F,
                        0.060408928F, -0.0075306115F, -0.003530153F, 0.0015731648F, 0.00020081694F,
                        -0.00012252359F);
}

/// Φ(x), which is 0 or 1 as a float beyond ±15. NaN gives 1.
[[gnu::always_inline]] inline float normal_cdf(float x) {
  const float abs_x = abs_at_most(x, 15);
  const float tail = gaussian(abs_x) * normal_tail_ratio(abs_x);
  return x < 0 ? tail : 1 - tail;
}

/// The polynomial is a minimax fit of erf(x) / x in x², for |x| ≤ 1.
[[gnu::always_inline]] inline float erf(float x) {
  const float near = x * polynomial(x * x, 1.1283791F, -0.37612244F, 0.11279472F, -0.026689857F,
                                    0.0048911977F, -0.0005518908F);
  const float far = 1 - (2 * normal_cdf(-std::abs(x) * std::numbers::sqrt2_v<float>));
  return std::abs(x) >= 1 ? std::copysign(far, x) : near;
}

/// xʸ for x ≥ 0, computed in doubles so that a result that a float can hold comes out exactly.
[[gnu::always_inline]] inline float pow_nonnegative(float x, float y) {
  const auto [exponent, f] = split_positive(x);
  float log2_whole = x < float_infinity ? static_cast<float>(exponent) : x;
  log2_whole = x == 0 ? -float_infinity : log2_whole;
  const double s = double{f} / (2 + double{f});
  const double log_rest =
      s * polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15);
  const double log2_result =
      clamped(y * std::fma(log_rest, std::numbers::log2e, double{log2_whole}), -200.0, 200.0);

  constexpr double rounder = 0x1.8p52;
  const double shifted = log2_result + rounder;
  const double r = (log2_result - (shifted - rounder)) * std::numbers::ln2;
  const double series = polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720,
                                   1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800);
  const auto scale = std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023U) << 52U);
  return static_cast<float>(series * scale);
}

/// xʸ with C's special cases. x² and x³ are plain products, so that they give the same bits as the
/// faster kernels that square or cube by multiplying.
[[gnu::always_inline]] inline float pow(float x, float y) {
  const float abs_x = std::abs(x);
  const float unsigned_result = pow_nonnegative(abs_x, y);
  const float magnitude = abs_x == 1 ? 1 : unsigned_result;
  const float if_y_is_integer =
      std::floor(y / 2) == y / 2 ? magnitude : std::copysign(magnitude, x);
  const float base = x == -float_infinity ? abs_x : x;  // -∞ to a fractional power is not NaN.
  const float if_y_is_fraction = base < 0 ? not_a_number : magnitude;
  float result = std::floor(y) == y ? if_y_is_integer : if_y_is_fraction;
  result = y == 0 ? 1 : result;
  result = y == 2 ? x * x : result;
  return y == 3 ? x * x * x : result;
}

}  // namespace edl::float_maths
