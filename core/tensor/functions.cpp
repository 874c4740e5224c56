#include "core/tensor/functions.h"

#include "core/base/maths.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/float_maths.h"

namespace edl {
namespace {

/// Like `map_floats`, for a formula of dozens of operations, for which threads pay off sooner.
template <float (*formula)(float)>
void map_costly(ConstFloats x, Floats y) {
  parallel_for(std::ssize(y), 4, [&](int64_t begin, int64_t end) {
    const float* from = x.data();
    float* to = y.data();
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) to[i] = formula(from[i]);
  });
}

template <float (*slope)(float)>
void scale_by_slope(ConstFloats x, ConstFloats dy, Floats dx) {
  parallel_for(std::ssize(dx), 4, [&](int64_t begin, int64_t end) {
    const float* from = x.data();
    const float* gradient = dy.data();
    float* to = dx.data();
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) to[i] = gradient[i] * slope(from[i]);
  });
}

/// `x` itself, or for a huge one the same angle in [-π, π], which integers find without loss.
double reduced_angle(float x) {
  if (!std::isfinite(x) || std::abs(x) < 0x1p30F) return x;
  // The first 256 binary places of 1 / 2π.
  constexpr __uint128_t high = (__uint128_t{0x28BE60DB9391054AU} << 64U) | 0x7F09D5F47D4D3770U;
  constexpr __uint128_t low = (__uint128_t{0x36D8A5664F10E410U} << 64U) | 0x7F9458EAF7AEF158U;
  const auto bits = std::bit_cast<uint32_t>(std::abs(x));
  const uint32_t exponent = (bits >> 23U) - 150;  // |x| = mantissa 2^exponent
  const uint32_t mantissa = (bits & 0x7FFFFFU) | 0x800000U;
  // Whole turns overflow and drop out.
  const __uint128_t turn = ((high << exponent) | (low >> (128 - exponent))) * mantissa;
  const double angle = static_cast<double>(static_cast<int64_t>(turn >> 64U)) * 0x1p-63;
  return angle * (x < 0 ? -std::numbers::pi : std::numbers::pi);
}

float sine(float x) { return static_cast<float>(maths::sin(reduced_angle(x))); }
float cosine(float x) { return static_cast<float>(maths::cos(reduced_angle(x))); }
float minus_sine(float x) { return -sine(x); }

/// Beyond ±this, the gates of GELU and SiLU are 0 or 1. Clamping there avoids ∞ times 0.
constexpr float gate_limit = 128;

[[gnu::always_inline]] inline float gelu_of(float x) {
  return at_least(x, -gate_limit) * float_maths::normal_cdf(x);
}

[[gnu::always_inline]] inline float gelu_slope(float x) {
  constexpr auto density_at_zero =
      static_cast<float>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  const float size = float_maths::clamped(std::abs(x), 0.0F, 15.0F);
  const float at_minus_size =
      float_maths::gaussian(size) *
      std::fma(-size, density_at_zero, float_maths::normal_tail_ratio(size));
  return x < 0 ? at_minus_size : 1 - at_minus_size;
}

[[gnu::always_inline]] inline float silu_of(float x) {
  return at_least(x, -gate_limit) * float_maths::sigmoid(x);
}

[[gnu::always_inline]] inline float silu_slope(float x) {
  const float gate = float_maths::sigmoid(x);
  return gate * std::fma(float_maths::clamped(x, -gate_limit, gate_limit), 1 - gate, 1.0F);
}

[[gnu::always_inline]] inline float erf_slope(float x) {
  const float size = float_maths::clamped(std::abs(x), 0.0F, 15.0F);
  const float square = size * size;
  const float rough = 2 * std::numbers::inv_sqrtpi_v<float> * float_maths::exp(-square);
  return std::fma(rough, std::fma(-size, size, square), rough);
}

[[gnu::always_inline]] inline float hard_swish_of(float x) {
  return at_least(x, -3) * (float_maths::clamped(x + 3, 0.0F, 6.0F) * (1.0F / 6));
}

[[gnu::always_inline]] inline float hard_swish_gradient(float x, float dy) {
  const float upper = x >= 3 ? dy : dy * std::fma(x, 1.0F / 3, 0.5F);
  return x <= -3 ? 0 : upper;
}

[[gnu::always_inline]] inline float abs_gradient(float x, float dy) {
  return dy * ((x > 0 ? 1.0F : 0.0F) - (x < 0 ? 1.0F : 0.0F));
}

/// A hash of only 32-bit operations, which vectorise. Changing it changes how old runs resume.
uint32_t dropout_bits(uint64_t seed, uint32_t position) {
  uint32_t x = position + static_cast<uint32_t>(seed);
  x = (x ^ (x >> 16U)) * 0x7FEB352DU;
  x ^= static_cast<uint32_t>(seed >> 32U);
  x = (x ^ (x >> 15U)) * 0x846CA68BU;
  return x ^ (x >> 16U);
}

}  // namespace

void apply_function(Function function, ConstFloats x, Floats y) {
  switch (function) {
    case Function::relu:
      return map_floats(y, [](float value) { return rectified(value); }, x);
    case Function::sigmoid:
      return map_costly<float_maths::sigmoid>(x, y);
    case Function::tanh:
      return map_costly<float_maths::tanh>(x, y);
    case Function::exp:
      return map_costly<float_maths::exp>(x, y);
    case Function::sqrt:
      return map_floats(y, [](float value) { return std::sqrt(value); }, x);
    case Function::abs:
      return map_floats(y, [](float value) { return std::abs(value); }, x);
    case Function::log:
      return map_costly<float_maths::log>(x, y);
    case Function::erf:
      return map_costly<float_maths::erf>(x, y);
    case Function::sin:
      return map_costly<sine>(x, y);
    case Function::cos:
      return map_costly<cosine>(x, y);
    case Function::softplus:
      return map_costly<float_maths::softplus>(x, y);
    case Function::gelu:
      return map_costly<gelu_of>(x, y);
    case Function::silu:
      return map_costly<silu_of>(x, y);
    case Function::hard_swish:
      return map_floats(y, [](float value) { return hard_swish_of(value); }, x);
    case Function::floor:
      return map_floats(y, [](float value) { return std::floor(value); }, x);
    case Function::round:
      return map_floats(y, [](float value) { return std::rint(value); }, x);
  }
}

void function_backward(Function function, ConstFloats at, ConstFloats dy, Floats dx) {
  switch (function) {
    case Function::relu:
      return map_floats(dx, [](float y, float g) { return relu_gradient(y, g); }, at, dy);
    case Function::sigmoid:
      return map_floats(dx, [](float y, float g) { return g * y * (1 - y); }, at, dy);
    case Function::tanh:
      return map_floats(dx, [](float y, float g) { return g * std::fma(-y, y, 1.0F); }, at, dy);
    case Function::exp:
      return map_floats(dx, [](float y, float g) { return g * y; }, at, dy);
    case Function::sqrt:
      return map_floats(dx, [](float y, float g) { return g / (2 * y); }, at, dy);
    case Function::abs:
      return map_floats(dx, [](float x, float g) { return abs_gradient(x, g); }, at, dy);
    case Function::log:
      return map_floats(dx, [](float x, float g) { return g / x; }, at, dy);
    case Function::erf:
      return scale_by_slope<erf_slope>(at, dy, dx);
    case Function::sin:
      return scale_by_slope<cosine>(at, dy, dx);
    case Function::cos:
      return scale_by_slope<minus_sine>(at, dy, dx);
    case Function::softplus:
      return scale_by_slope<float_maths::sigmoid>(at, dy, dx);
    case Function::gelu:
      return scale_by_slope<gelu_slope>(at, dy, dx);
    case Function::silu:
      return scale_by_slope<silu_slope>(at, dy, dx);
    case Function::hard_swish:
      return map_floats(dx, [](float x, float g) { return hard_swish_gradient(x, g); }, at, dy);
    case Function::floor:
    case Function::round:
      return fill_zeros(dx);
  }
}

void drop_out(double rate, uint64_t seed, ConstFloats x, Floats y) {
  if (rate >= 1) return fill_zeros(y);
  parallel_for(std::ssize(y), 2, [&](int64_t begin, int64_t end) {
    const auto threshold = static_cast<uint32_t>(rate * 0x1p32);
    const auto scale = static_cast<float>(1 / (1 - rate));
    const float* from = x.data();
    float* to = y.data();
    auto position = static_cast<uint32_t>(begin);
#pragma omp simd linear(position)
    for (int64_t i = begin; i < end; ++i) {
      to[i] = from[i] * (dropout_bits(seed, position++) >= threshold ? scale : 0);
    }
  });
}

}  // namespace edl
