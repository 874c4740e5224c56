#include <algorithm>

#include "core/tensor/float_maths.h"
#include "core/tensor/reductions.h"
#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {
namespace {

void reference_softmax(const float* x, int64_t width, bool logarithm, float* y) {
  const float most = *std::max_element(x, x + width);
  const auto power = [&](int64_t i) { return float_maths::exp(x[i] - most); };
  const float inverse = 1 / reference_sum(width, power);
  auto excess = static_cast<double>(std::count(x, x + width, most) - 1);
  for (int64_t first = 0; first < width; first += 1024) {
    excess += reference_sum(std::min<int64_t>(width - first, 1024),
                            [&](int64_t i) { return x[first + i] == most ? 0 : power(first + i); });
  }
  const float log_sum = float_maths::log1p(static_cast<float>(excess));
  for (int64_t i = 0; i < width; ++i) y[i] = logarithm ? x[i] - most - log_sum : power(i) * inverse;
}

void reference_softmax_backward(const float* y, const float* dy, int64_t width, bool logarithm,
                                float* dx) {
  const float sum = reference_sum(width, [&](int64_t i) { return dy[i] * (logarithm ? 1 : y[i]); });
  for (int64_t i = 0; i < width; ++i) {
    dx[i] = logarithm ? std::fma(-sum, float_maths::exp(y[i]), dy[i]) : y[i] * (dy[i] - sum);
  }
}

Numbers softmax_of(Numbers x, bool logarithm) {
  softmax_rows(x, std::ssize(x), logarithm, x);
  return x;
}

}  // namespace

TEST_CASE("the softmax and its gradient have the bits of a plain loop") {
  for (const int64_t width : {1, 2, 8, 10, 37, 1000, 2500}) {
    for (const bool logarithm : {false, true}) {
      CAPTURE(width);
      CAPTURE(logarithm);
      const Numbers x = random_numbers(60'000 / width * width, 1, 10);
      const Numbers dy = random_numbers(std::ssize(x), 2);
      Numbers expected(x.size());
      Numbers expected_dx(x.size());
      for (size_t i = 0; i < x.size(); i += width) {
        reference_softmax(&x[i], width, logarithm, &expected[i]);
        reference_softmax_backward(&expected[i], &dy[i], width, logarithm, &expected_dx[i]);
      }
      with_each_thread_count([&] {
        Numbers y = x;
        Numbers dx = dy;
        softmax_rows(y, width, logarithm, y);
        softmax_backward(y, dx, width, logarithm, dx);
        check_bits(y, expected);
        check_bits(dx, expected_dx);
      });
    }
  }
}

TEST_CASE("the softmax and its logarithm are accurate, in a confident row too") {
  Numbers wide = random_numbers(3000, 3, 20);
  for (float& x : wide) x = std::floor(x);  // Differences are then exact, and the maximum is tied.
  for (const Numbers& x : {Numbers{1000, 970, 960}, Numbers{-2, 1, 1, 0.5F}, wide}) {
    const double most = std::ranges::max(x);
    long double excess = -1;
    for (const float value : x) excess += value == most ? 1 : 0;
    for (const float value : x) excess += value == most ? 0 : std::exp(value - most);
    const Numbers y = softmax_of(x, false);
    const Numbers logs = softmax_of(x, true);
    double worst = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const auto exact = static_cast<double>(x[i] - most - std::log1p(excess));
      worst = std::max({worst, ulp_error(logs[i], exact), ulp_error(y[i], std::exp(exact))});
    }
    CHECK(worst < 4);
  }
}

TEST_CASE("a softmax gives masked elements nothing, and NaN to a row without a finite maximum") {
  check_bits(softmax_of({-inf, 5, -inf}, false), Numbers{0, 1, 0});
  check_bits(softmax_of({-inf, 5, -inf}, true), Numbers{-inf, 0, -inf});
  for (const bool logarithm : {false, true}) {
    CHECK(softmax_of({}, logarithm).empty());
    for (const size_t width : {3, 20}) {
      check_bits(softmax_of(Numbers(width, -inf), logarithm), Numbers(width, nan));
      for (const float bad : {nan, inf}) {
        Numbers x(width, 1);
        x[1] = bad;
        check_bits(softmax_of(x, logarithm), Numbers(width, nan));
      }
    }
  }
}

}  // namespace edl::test::kernels
