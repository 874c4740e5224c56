// Elementary functions that give the same bits on every CPU. They use only operations whose
// results IEEE 754 fixes, and the build keeps the compiler from fusing any of those. Each function
// reduces its argument to a small range and sums a Taylor series.
#include "core/base/maths.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace edl::maths {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The number `high + low`, which has about twice the precision of a double.
struct Wide {
  double high = 0;
  double low = 0;
};

constexpr Wide ln2{std::numbers::ln2, 0x1.abc9e3b39803fp-56};
constexpr Wide log10e{std::numbers::log10e, 0x1.95355baaafad3p-57};
constexpr Wide two_thirds{2.0 / 3, 0x1.5555555555555p-55};
constexpr Wide half_pi{std::numbers::pi / 2, 0x1.1a62633145c07p-54};
constexpr double half_pi_rest = -0x1.f1976b7ed8fbcp-110;  // pi / 2 - `half_pi`

Wide exact_sum(double a, double b) {
  const double sum = a + b;
  const double part_of_b = sum - a;
  return {sum, (a - (sum - part_of_b)) + (b - part_of_b)};
}

Wide operator+(Wide a, Wide b) {
  const Wide sum = exact_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

Wide operator*(Wide a, Wide b) {
  const double product = a.high * b.high;
  return {product, std::fma(a.high, b.high, -product) + std::fma(a.high, b.low, a.low * b.high)};
}

/// c[0] + c[1] x + c[2] x² + ..., summed as two chains that the CPU can overlap.
template <size_t Count>
double polynomial(const std::array<double, Count>& c, double x) {
  static_assert(Count % 2 == 0);
  double even = c[Count - 2];
  double odd = c[Count - 1];
#pragma GCC unroll 8
  for (size_t i = Count - 2; i > 0; i -= 2) {
    even = std::fma(even, x * x, c[i - 2]);
    odd = std::fma(odd, x * x, c[i - 1]);
  }
  return std::fma(odd, x, even);
}

/// 1 / first!, 1 / (first + step)!, ...
template <size_t Count>
constexpr std::array<double, Count> inverse_factorials(size_t first, size_t step) {
  std::array<double, Count> terms{};
  for (size_t i = 0; i < Count; ++i) {
    double factorial = 1;
    for (size_t n = 2; n <= first + (i * step); ++n) factorial *= static_cast<double>(n);
    terms[i] = 1 / factorial;
  }
  return terms;
}

double power_of_two(int64_t exponent) { return std::bit_cast<double>((exponent + 1023) << 52); }

double exp_wide(Wide x) {
  if (std::isnan(x.high)) return x.high;
  if (std::abs(x.high) > 750) return x.high > 0 ? infinity : 0;
  // x = k ln 2 + r, with |r| <= ln 2 / 2.
  const double k = std::rint(x.high * std::numbers::log2e);
  const Wide r = exact_sum(std::fma(-k, ln2.high, x.high), std::fma(-k, ln2.low, x.low));
  static constexpr auto series = inverse_factorials<12>(2, 1);
  const Wide head = exact_sum(1, r.high);
  const double tail = std::fma(r.high * r.high, polynomial(series, r.high), r.low * head.high);
  // 2^k is applied as two factors, because it may itself lie outside the range of doubles.
  const auto exponent = static_cast<int64_t>(k);
  return (head.high + (head.low + tail)) * power_of_two(exponent / 2) *
         power_of_two(exponent - (exponent / 2));
}

/// x = 2^k (1 + s) / (1 - s) with |s| < 0.172, so that log x = k ln 2 + 2 s + 2 s³/3 + 2 s⁵/5 + ...
struct LogParts {
  Wide head;  ///< k ln 2 + 2 s
  Wide s;
  double tail = 0;  ///< (2 s⁵/5 + 2 s⁷/7 + ...) / s³
};

bool has_finite_log(double x) { return x > 0 && x < infinity; }

/// The log of 0, infinity, NaN or a negative number.
double log_at_limit(double x) {
  if (x == 0) return -infinity;
  return x < 0 ? not_a_number : x;
}

[[gnu::always_inline]] inline LogParts log_parts(double x) {
  const bool is_subnormal = x < std::numeric_limits<double>::min();
  const auto bits = std::bit_cast<int64_t>(is_subnormal ? x * 0x1p54 : x);
  const int64_t k = (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  const auto m = std::bit_cast<double>(bits - (k << 52));
  const Wide divisor = exact_sum(m, 1);
  const double inverse = 1 / divisor.high;
  const double s = (m - 1) * inverse;
  const double s_low = std::fma(-s, divisor.low, std::fma(-s, divisor.high, m - 1)) * inverse;
  static constexpr std::array series{2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11, 2.0 / 13, 2.0 / 15,
                                     2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25, 2.0 / 27};
  const Wide twos{static_cast<double>(is_subnormal ? k - 54 : k)};
  return {.head = (twos * ln2) + Wide{2 * s, 2 * s_low},
          .s = {s, s_low},
          .tail = s * s * polynomial(series, s * s)};
}

/// log(x) + small, rounded once.
double log_plus(double x, double small) {
  const auto [head, s, tail] = log_parts(x);
  const double cube = s.high * s.high * s.high;
  return head.high + std::fma(cube, two_thirds.high + tail, head.low + small);
}

/// log(x) to about 63 bits. pow needs that precision: exp(y log x) multiplies the log's relative
/// error by |y log x|, which reaches about 750 before the result overflows or underflows.
Wide log_wide(double x) {
  const auto [head, s, tail] = log_parts(x);
  // `tail` was summed from s.high alone. The term 0.8 s.high s.low corrects it for s.low.
  const Wide sum = head + (s * s * s * (two_thirds + Wide{tail, 0.8 * s.high * s.low}));
  return exact_sum(sum.high, sum.low);
}

/// sin(x + quarter_turns pi / 2)
double turned_sine(double x, int64_t quarter_turns) {
  if (!std::isfinite(x)) return not_a_number;
  if (std::abs(x) > 0x1p40) x = std::fmod(x, 4 * half_pi.high);
  // x = k pi / 2 + r, with |r| <= pi / 4.
  const double k = std::rint(x * (2 * std::numbers::inv_pi));
  const Wide rest =
      Wide{std::fma(-k, half_pi.high, x)} + (Wide{-k} * Wide{half_pi.low, half_pi_rest});
  const Wide r = exact_sum(rest.high, rest.low);
  const Wide square = r * r;
  const int64_t quadrant = static_cast<int64_t>(k) + quarter_turns;
  const double sign = (quadrant & 2) == 0 ? 1 : -1;
  if ((quadrant & 1) == 0) {
    static constexpr auto series = inverse_factorials<8>(3, 2);
    const double factor = polynomial(series, -square.high);
    return sign * (r.high + std::fma(-r.high * square.high, factor, r.low * (1 - square.high / 2)));
  }
  static constexpr auto series = inverse_factorials<8>(4, 2);
  const Wide head = Wide{1} + Wide{-square.high / 2, -square.low / 2};
  const double factor = polynomial(series, -square.high);
  return sign * (head.high + std::fma(square.high * square.high, factor, head.low));
}

}  // namespace

double exp(double x) { return exp_wide({x}); }

double log(double x) { return has_finite_log(x) ? log_plus(x, 0) : log_at_limit(x); }

double log1p(double x) {
  // Near 0, the part of x that 1 + x loses is too large a share of the result to be added back.
  if (std::abs(x) < 0x1p-30) return x - (x * x / 2);
  const Wide sum = exact_sum(1, x);
  return has_finite_log(sum.high) ? log_plus(sum.high, sum.low / sum.high) : log_at_limit(sum.high);
}

double log10(double x) {
  if (!has_finite_log(x)) return log_at_limit(x);
  const Wide product = log_wide(x) * log10e;
  return product.high + product.low;
}

double pow(double x, double y) {
  if (x == 1 || y == 0) return 1;
  if (std::isnan(x) || std::isnan(y)) return not_a_number;
  const bool is_whole = std::trunc(y) == y;
  if (x < 0 && std::isfinite(x) && !is_whole) return not_a_number;
  const bool is_odd = is_whole && std::trunc(y / 2) != y / 2;
  const double sign = std::signbit(x) && is_odd ? -1 : 1;
  const double size = std::abs(x);
  if (size == 1) return sign;
  return sign * exp_wide(Wide{y} * (has_finite_log(size) ? log_wide(size) : Wide{log(size)}));
}

double sin(double x) { return x == 0 ? x : turned_sine(x, 0); }

double cos(double x) { return turned_sine(x, 1); }

double normal_cdf(double x) {
  if (std::isnan(x)) return x;
  if (std::abs(x) > 8) return x > 0 ? 1 : 0;
  // 1/2 + density(x) (x + x³/3 + x⁵/15 + x⁷/105 + ...)
  double sum = 0;
  double term = x;
  for (int n = 3; sum + term != sum; n += 2) {
    sum += term;
    term *= x * x / n;
  }
  const double density = exp(-x * x / 2) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return std::clamp(0.5 + (density * sum), 0.0, 1.0);
}

}  // namespace edl::maths
