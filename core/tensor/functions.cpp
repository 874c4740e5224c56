// Elementwise kernels: activations and other unary functions, their gradients, and dropout.
#include "core/tensor/functions.h"

#include "core/base/maths.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/float_maths.h"

namespace edl {
namespace {

/// y = formula(x). `cost` is the work per element, in units of copying one float. It decides how
/// the elements are divided among threads.
template <auto formula, int64_t cost>
void map_function(ConstFloats x, Floats y) {
  parallel_for(std::ssize(y), cost, [&](int64_t begin, int64_t end) {
    const float* from = x.data();
    float* to = y.data();
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) to[i] = formula(from[i]);
  });
}

/// dx = formula(at, dy). `at` is the function's input x or its output y, whichever `formula` takes.
template <auto formula, int64_t cost>
void map_gradient(ConstFloats at, ConstFloats dy, Floats dx) {
  parallel_for(std::ssize(dx), cost, [&](int64_t begin, int64_t end) {
    const float* from = at.data();
    const float* gradient = dy.data();
    float* to = dx.data();
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) to[i] = formula(from[i], gradient[i]);
  });
}

/// Returns `x`, or for a huge `x` the same angle in [-π, π]. Integer arithmetic keeps it accurate.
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

/// GELU and SiLU multiply x by a gate, which is 0 or 1 for |x| beyond this limit. Clamping x there
/// avoids ∞ times 0.
constexpr float gate_limit = 128;

[[gnu::always_inline]] inline float gelu_of(float x) {
  return at_least(x, -gate_limit) * float_maths::normal_cdf(x);
}

[[gnu::always_inline]] inline float gelu_slope(float x) {
  constexpr auto density_at_zero =
      static_cast<float>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  // `gaussian` is e^(-x²/2), and `normal_tail_ratio` is the normal mass above x divided by that.
  const float abs_x = float_maths::abs_at_most(x, 15);
  const float negative_side_slope =
      float_maths::gaussian(abs_x) *
      std::fma(-abs_x, density_at_zero, float_maths::normal_tail_ratio(abs_x));
  return float_maths::keep_nan(x, x < 0 ? negative_side_slope : 1 - negative_side_slope);
}

[[gnu::always_inline]] inline float silu_of(float x) {
  return at_least(x, -gate_limit) * float_maths::sigmoid(x);
}

[[gnu::always_inline]] inline float silu_slope(float x) {
  const float gate = float_maths::sigmoid(x);
  return gate * std::fma(std::copysign(float_maths::abs_at_most(x, gate_limit), x), 1 - gate, 1.0F);
}

[[gnu::always_inline]] inline float erf_slope(float x) {
  const float abs_x = float_maths::abs_at_most(x, 15);
  const float square = abs_x * abs_x;
  const float rough = 2 * std::numbers::inv_sqrtpi_v<float> * float_maths::exp(-square);
  // Corrects `rough` for the rounding error of `square`.
  return float_maths::keep_nan(x, std::fma(rough, std::fma(-abs_x, abs_x, square), rough));
}

[[gnu::always_inline]] inline float hard_swish_of(float x) {
  const float gate = float_maths::abs_at_most(x + 3, 6) * (1.0F / 6);
  return x <= -3 ? 0 : x * gate;
}

[[gnu::always_inline]] inline float hard_swish_gradient(float x, float dy) {
  const float upper = x >= 3 ? dy : dy * std::fma(x, 1.0F / 3, 0.5F);
  return x <= -3 ? 0 : upper;
}

template <float (*slope)(float)>
[[gnu::always_inline]] inline float times_slope(float x, float dy) {
  return dy * slope(x);
}

float square_root(float x) { return std::sqrt(x); }
float absolute_value(float x) { return std::abs(x); }
float rounded_down(float x) { return std::floor(x); }
float rounded_to_even(float x) { return std::rint(x); }

float sigmoid_gradient(float y, float dy) { return dy * y * (1 - y); }
float tanh_gradient(float y, float dy) { return dy * std::fma(-y, y, 1.0F); }
float exp_gradient(float y, float dy) { return dy * y; }
float sqrt_gradient(float y, float dy) { return dy / (2 * y); }
float abs_gradient(float x, float dy) { return dy * ((x > 0 ? 1.0F : 0) - (x < 0 ? 1.0F : 0)); }
float log_gradient(float x, float dy) { return dy / x; }
float cosine_gradient(float x, float dy) { return -dy * sine(x); }
float step_gradient(float /*x*/, float /*dy*/) { return 0; }

struct FunctionKernels {
  void (*forward)(ConstFloats x, Floats y) = nullptr;
  void (*backward)(ConstFloats at, ConstFloats dy, Floats dx) = nullptr;
};

template <auto value, auto gradient, int64_t cost = 1, int64_t gradient_cost = 1>
constexpr FunctionKernels kernels_from{map_function<value, cost>,
                                       map_gradient<gradient, gradient_cost>};

FunctionKernels function_kernels(Function function) {
  switch (function) {
    case Function::relu:
      return kernels_from<rectified, relu_gradient>;
    case Function::sigmoid:
      return kernels_from<float_maths::sigmoid, sigmoid_gradient, 4>;
    case Function::tanh:
      return kernels_from<float_maths::tanh, tanh_gradient, 4>;
    case Function::exp:
      return kernels_from<float_maths::exp, exp_gradient, 4>;
    case Function::sqrt:
      return kernels_from<square_root, sqrt_gradient>;
    case Function::abs:
      return kernels_from<absolute_value, abs_gradient>;
    case Function::log:
      return kernels_from<float_maths::log, log_gradient, 4>;
    case Function::erf:
      return kernels_from<float_maths::erf, times_slope<erf_slope>, 8, 4>;
    case Function::sin:
      return kernels_from<sine, times_slope<cosine>, 64, 64>;
    case Function::cos:
      return kernels_from<cosine, cosine_gradient, 64, 64>;
    case Function::softplus:
      return kernels_from<float_maths::softplus, times_slope<float_maths::sigmoid>, 8, 4>;
    case Function::gelu:
      return kernels_from<gelu_of, times_slope<gelu_slope>, 8, 8>;
    case Function::silu:
      return kernels_from<silu_of, times_slope<silu_slope>, 4, 4>;
    case Function::hard_swish:
      return kernels_from<hard_swish_of, hard_swish_gradient>;
    case Function::floor:
      return kernels_from<rounded_down, step_gradient>;
    case Function::round:
      return kernels_from<rounded_to_even, step_gradient>;
  }
  return {};
}

/// A hash of only 32-bit operations, which vectorise. Changing it would change the dropout masks of
/// jobs that resume from existing checkpoints.
uint32_t dropout_bits(uint64_t seed, uint32_t position) {
  uint32_t x = position + static_cast<uint32_t>(seed);
  x = (x ^ (x >> 16U)) * 0x7FEB352DU;
  x ^= static_cast<uint32_t>(seed >> 32U);
  x = (x ^ (x >> 15U)) * 0x846CA68BU;
  return x ^ (x >> 16U);
}

}  // namespace

void apply_function(Function function, ConstFloats x, Floats y) {
  function_kernels(function).forward(x, y);
}

void function_backward(Function function, ConstFloats at, ConstFloats dy, Floats dx) {
  function_kernels(function).backward(at, dy, dx);
}

void drop_out(double rate, uint64_t seed, ConstFloats x, Floats y) {
  if (rate >= 1) {
    fill_zeros(y);
    return;
  }
  parallel_for(std::ssize(y), /*floats_each=*/2, [&](int64_t begin, int64_t end) {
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
