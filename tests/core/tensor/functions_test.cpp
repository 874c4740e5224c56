#include "core/tensor/functions.h"

#include <algorithm>
#include <numbers>
#include <string_view>

#include "core/tensor/strided.h"
#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {
namespace {

double exact_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double exact_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
/// 0 for a closed gate, even at -∞.
double gated(double x, double gate) { return gate == 0 ? std::copysign(0.0, x) : x * gate; }

struct ExactFunction {
  std::string_view name;
  Function function;
  double ulps;
  double (*exact)(double x);
};

const std::vector<ExactFunction> exact_functions = {
    {"relu", Function::relu, 0, [](double x) { return x < 0 ? 0 : x; }},
    {"sigmoid", Function::sigmoid, 3, exact_sigmoid},
    {"tanh", Function::tanh, 3, [](double x) { return std::tanh(x); }},
    {"exp", Function::exp, 1.5, [](double x) { return std::exp(x); }},
    {"sqrt", Function::sqrt, 0.5, [](double x) { return std::sqrt(x); }},
    {"abs", Function::abs, 0, [](double x) { return std::abs(x); }},
    {"log", Function::log, 1.5, [](double x) { return std::log(x); }},
    {"erf", Function::erf, 3, [](double x) { return std::erf(x); }},
    {"sin", Function::sin, 1, [](double x) { return std::sin(x); }},
    {"cos", Function::cos, 1, [](double x) { return std::cos(x); }},
    {"softplus", Function::softplus, 3,
     [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }},
    {"gelu", Function::gelu, 8, [](double x) { return gated(x, exact_cdf(x)); }},
    {"silu", Function::silu, 4, [](double x) { return gated(x, exact_sigmoid(x)); }},
    {"hard_swish", Function::hard_swish, 3,
     [](double x) { return gated(x, std::clamp((x + 3) / 6, 0.0, 1.0)); }},
    {"floor", Function::floor, 0, [](double x) { return std::floor(x); }},
    {"round", Function::round, 0, [](double x) { return std::rint(x); }},
};

float function_at(Function function, float x) {
  apply_function(function, {&x, 1}, {&x, 1});
  return x;
}

float gradient_at(Function function, float x, float dy = 1) {
  const float at = slope_follows_result(function) ? function_at(function, x) : x;
  function_backward(function, {&at, 1}, {&dy, 1}, {&dy, 1});
  return dy;
}

/// Floats of every exponent, and many more of the sizes that networks see.
Numbers all_kinds_of_floats() {
  Numbers x(odd_floats.begin(), odd_floats.end());
  for (uint64_t bits = 1; bits < (uint64_t{1} << 32U); bits += 65'521) {
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (const float size : {2.0F, 15.0F, 110.0F}) {
    const Numbers more = random_numbers(30'000, 1, size);
    x.insert(x.end(), more.begin(), more.end());
  }
  return x;
}

Numbers powers_of(Numbers x, Numbers y) {
  apply_binary(Binary::power, vector_tensor(x), vector_tensor(y), vector_tensor(x));
  return x;
}

}  // namespace

TEST_CASE("each function is right to a few units in the last place, for floats of any size") {
  const Numbers x = all_kinds_of_floats();
  Numbers y(x.size());
  for (const ExactFunction& entry : exact_functions) {
    apply_function(entry.function, x, y);
    const bool has_gate = entry.function == Function::gelu || entry.function == Function::silu;
    double worst = 0;
    float worst_x = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double exact = entry.exact(x[i]);
      // A denormal gate has few digits, and kernels flush it to zero anyway.
      if (has_gate && std::abs(exact) < 1e-35 && std::abs(y[i]) < 1e-35F) continue;
      const double error = ulp_error(y[i], exact);
      if (error > worst) worst_x = x[i];
      worst = std::max(worst, error);
    }
    INFO(entry.name << " of " << worst_x);
    CHECK(worst <= entry.ulps);
  }
}

TEST_CASE("a function or its gradient over a tensor has the bits that each float gets alone") {
  const Numbers x = with_odd_floats(random_numbers(115'001, 2, 20), 2, 50);
  const Numbers dy = random_numbers(std::ssize(x), 3);
  for (const ExactFunction& entry : exact_functions) {
    INFO(entry.name);
    const ComputeScope scope(1);
    Numbers expected_y(x.size());
    Numbers expected_dx(x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      expected_y[i] = function_at(entry.function, x[i]);
      expected_dx[i] = gradient_at(entry.function, x[i], dy[i]);
    }
    with_each_thread_count([&] {
      Numbers y = x;
      Numbers dx = dy;
      apply_function(entry.function, y, y);
      function_backward(entry.function, slope_follows_result(entry.function) ? y : x, dx, dx);
      check_bits(y, expected_y);
      check_bits(dx, expected_dx);
    });
  }
}

TEST_CASE("each function's gradient is its slope") {
  for (const ExactFunction& entry : exact_functions) {
    double worst = 0;
    for (const float x : random_numbers(1000, 4, 9)) {
      const double slope = (entry.exact(x + 1e-7) - entry.exact(x - 1e-7)) / 2e-7;
      if (std::isnan(slope)) continue;
      const double error = std::abs(gradient_at(entry.function, x, -2) + (2 * slope));
      worst = std::isnan(error) ? inf : std::max(worst, error / (1 + std::abs(slope)));
    }
    INFO(entry.name);
    CHECK(worst < 3e-6);
  }
}

TEST_CASE("gradients at kinks are PyTorch's, and at infinity are their limits") {
  CHECK(gradient_at(Function::relu, 0) == 0);
  CHECK(gradient_at(Function::abs, 0) == 0);
  CHECK(gradient_at(Function::hard_swish, -3) == 0);
  CHECK(gradient_at(Function::hard_swish, 3) == 1);
  CHECK(gradient_at(Function::erf, inf) == 0);
  for (const Function function : {Function::softplus, Function::gelu, Function::silu}) {
    CHECK(gradient_at(function, -inf) == 0);
    CHECK(gradient_at(function, inf) == 1);
  }
}

TEST_CASE("a smooth function's gradient at NaN is NaN") {
  for (const Function function : {Function::sigmoid, Function::tanh, Function::exp, Function::erf,
                                  Function::softplus, Function::gelu, Function::silu}) {
    CHECK(std::isnan(gradient_at(function, nan)));
  }
}

TEST_CASE("powers are right to the last place, and a cube to two") {
  Numbers x = all_kinds_of_floats();
  Numbers y = with_odd_floats(random_numbers(std::ssize(x), 5, 12), 5, 10);
  for (size_t i = 0; i < y.size(); i += 3) y[i] = std::rint(y[i]);
  for (const float near_one : random_numbers(1000, 6, 0.01F)) {
    x.push_back(1 + near_one);
    y.push_back(80 / near_one);
  }
  const Numbers powers = powers_of(x, y);
  for (size_t i = 0; i < x.size(); ++i) {
    if (ulp_error(powers[i], std::pow(double{x[i]}, y[i])) <= (y[i] == 3 ? 2 : 0.51)) continue;
    FAIL(x[i] << " to the power " << y[i] << " gave " << powers[i]);
  }
}

TEST_CASE("powers have C's special cases, and are exact where a float holds them") {
  for (const float x : odd_floats) {
    const Numbers y(odd_floats.begin(), odd_floats.end());
    Numbers expected;
    for (const float exponent : y) {
      expected.push_back(exponent == 3 ? x * x * x
                                       : static_cast<float>(std::pow(double{x}, exponent)));
    }
    CAPTURE(x);
    check_bits(powers_of(Numbers(y.size(), x), y), expected);
  }
  check_bits(powers_of({64, 10, -3, 2, 16}, {0.5F, 7, 5, -20, -0.75F}),
             Numbers{8, 1e7F, -243, 0x1p-20F, 0.125F});
}

TEST_CASE("dropout's mask is a fixed hash of the seed and the position") {
  const Numbers x = random_numbers(70'001, 7);
  Numbers expected(x.size());
  for (uint32_t i = 0; i < x.size(); ++i) {
    uint32_t hash = i + 0x89ABCDEFU;
    hash = ((hash ^ (hash >> 16U)) * 0x7FEB352DU) ^ 0x01234567U;
    hash = (hash ^ (hash >> 15U)) * 0x846CA68BU;
    expected[i] = x[i] * ((hash ^ (hash >> 16U)) < 0x40000000U ? 0 : 4.0F / 3);
  }
  with_each_thread_count([&] {
    Numbers y = x;
    drop_out(0.25, 0x0123456789ABCDEFU, y, y);
    check_bits(y, expected);
    drop_out(0, 1, x, y);
    check_bits(y, x);
    drop_out(1, 1, x, y);
    check_bits(y, Numbers(x.size()));
  });
}

}  // namespace edl::test::kernels
