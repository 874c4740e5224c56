#include "core/base/maths.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include <doctest/doctest.h>

#include "core/base/random.h"

namespace edl {
namespace {

using Limits = std::numeric_limits<double>;
constexpr uint64_t maths_samples = 20'000;

/// The i-th of a fixed series of numbers between `low` and `high`.
double sample_between(double low, double high, uint64_t i) {
  return std::fma(static_cast<double>(mix_bits(i + 1) >> 11U) * 0x1p-53, high - low, low);
}

/// The i-th of a fixed series of numbers from 2^low to 2^high, as many at each power of two.
double sample_of_size(int low, int high, uint64_t i) {
  return std::ldexp(sample_between(1, 2, i), low + static_cast<int>(i % (high - low)));
}

double ulps_from(long double exact, double got) {
  const double size = std::abs(static_cast<double>(exact));
  if (std::isnan(got)) return Limits::infinity();
  return static_cast<double>(std::abs(got - exact) / (std::nextafter(size, Limits::max()) - size));
}

bool is_same_double(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

TEST_CASE("the functions of one argument are within one unit in the last place") {
  const auto worst = [](double (*ours)(double), long double (*exact)(long double), auto sample) {
    double most = 0;
    for (uint64_t i = 0; i < maths_samples; ++i)
      most = std::max(most, ulps_from(exact(sample(i)), ours(sample(i))));
    return most;
  };
  const auto between = [](double low, double high) {
    return [=](uint64_t i) { return sample_between(low, high, i); };
  };
  const auto of_size = [](int low, int high, double sign = 1) {
    return [=](uint64_t i) { return sign * sample_of_size(low, high, i); };
  };
  CHECK(worst(maths::exp, expl, between(-746, 709.7)) < 1);
  CHECK(worst(maths::exp, expl, of_size(-60, 2)) < 1);
  CHECK(worst(maths::log, logl, between(0.5, 2)) < 1);
  CHECK(worst(maths::log, logl, of_size(-1074, 1024)) < 1);
  CHECK(worst(maths::log10, log10l, between(0.5, 2)) < 1);
  CHECK(worst(maths::log10, log10l, of_size(-1074, 1024)) < 1);
  CHECK(worst(maths::log1p, log1pl, of_size(-70, 70)) < 1);
  CHECK(worst(maths::log1p, log1pl, of_size(-70, 0, -1)) < 1);
  CHECK(worst(maths::sin, sinl, between(-7, 7)) < 1);
  CHECK(worst(maths::sin, sinl, of_size(-40, 30)) < 1);
  CHECK(worst(maths::cos, cosl, between(-7, 7)) < 1);
  CHECK(worst(maths::cos, cosl, of_size(-40, 30)) < 1);
}

TEST_CASE("powers are within one unit in the last place, up to the largest results") {
  double most = 0;
  for (uint64_t i = 0; i < maths_samples; ++i) {
    const double x = sample_of_size(i % 2 == 0 ? -2 : -300, i % 2 == 0 ? 3 : 301, i);
    const double y = sample_between(-700, 700, i + maths_samples) / std::log(x);
    most = std::max(most, ulps_from(powl(x, y), maths::pow(x, y)));
  }
  CHECK(most < 1);
}

TEST_CASE("powers and logarithms that a double can hold are exact") {
  double power = 1;
  for (int exponent = 0; exponent <= 22; ++exponent, power *= 10) {
    CHECK(maths::pow(10, exponent) == power);
    CHECK(maths::log10(power) == exponent);
  }
  CHECK(maths::pow(-3, 5) == -243);
  CHECK(maths::pow(0.9, 1) == 0.9);
  CHECK(maths::pow(49, 0.5) == 7);
}

TEST_CASE("zeros, infinities, NaN and arguments out of range give what the C library gives") {
  const auto agrees = [](double ours, double theirs) {
    return std::isnormal(theirs) ? ulps_from(theirs, ours) <= 1 : is_same_double(ours, theirs);
  };
  std::array<double, 20> values{
      0, Limits::denorm_min(), 0.5, 1, 2, 3, 800, 0x1p29, Limits::infinity(), Limits::quiet_NaN()};
  for (size_t i = 0; i < 10; ++i) values[10 + i] = -values[i];
  for (const double x : values) {
    CAPTURE(x);
    CHECK(agrees(maths::exp(x), std::exp(x)));
    CHECK(agrees(maths::log(x), std::log(x)));
    CHECK(agrees(maths::log1p(x), std::log1p(x)));
    CHECK(agrees(maths::log10(x), std::log10(x)));
    CHECK(agrees(maths::sin(x), std::sin(x)));
    CHECK(agrees(maths::cos(x), std::cos(x)));
    for (const double y : values) {
      CAPTURE(y);
      CHECK(agrees(maths::pow(x, y), std::pow(x, y)));
    }
  }
  CHECK(std::abs(maths::sin(Limits::max())) <= 1);
}

TEST_CASE("the normal distribution function is within 1e-14") {
  for (uint64_t i = 0; i < 1000; ++i) {
    const double x = sample_between(-10, 10, i);
    REQUIRE(std::abs(maths::normal_cdf(x) - (std::erfc(-x / std::sqrt(2.0)) / 2)) < 1e-14);
  }
}

TEST_CASE("the elementary functions give the same bits on every machine") {
  uint64_t digest = 0;
  for (uint64_t i = 0; i < maths_samples; ++i) {
    const double x = sample_between(0, 20, i);
    for (const double y : {maths::exp(x), maths::log(x), maths::log1p(x), maths::log10(x),
                           maths::pow(0.9, x), maths::sin(x), maths::cos(x), maths::normal_cdf(x)})
      digest = mix_bits(digest ^ std::bit_cast<uint64_t>(y));
  }
  CHECK(digest == 2958512418640054893U);
}

}  // namespace
}  // namespace edl
