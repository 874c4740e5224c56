#include "core/tensor/normalization.h"

#include <algorithm>

#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {
namespace {

constexpr float norm_epsilon = 1e-5F;

/// The operands of a normalisation, and its results.
struct NormCase {
  NormCase(int64_t row_count, int64_t column_count) : rows(row_count), width(column_count) {}

  void check_same(const NormCase& expected) const {
    check_bits(y, expected.y);
    check_bits(dx, expected.dx);
    check_bits(weight_gradient, expected.weight_gradient);
    check_bits(bias_gradient, expected.bias_gradient);
  }

  int64_t rows;
  int64_t width;
  Numbers x = random_numbers(rows * width, 1);
  Numbers dy = random_numbers(rows * width, 2);
  Numbers weight = random_numbers(width, 3);
  Numbers bias = random_numbers(width, 4);
  Numbers y = Numbers(x.size(), nan);
  Numbers dx = y;
  Numbers weight_gradient = Numbers(width, nan);
  Numbers bias_gradient = weight_gradient;
};

std::vector<NormCase> norm_cases() {
  return {{1, 1}, {5, 3}, {70, 16}, {1001, 117}, {40'003, 3}, {9, 1100}};
}

/// Σ a(row) b(row), in the order of `sum_over_rows`.
float sum_down_rows(int64_t rows, const std::function<float(int64_t)>& a,
                    const std::function<float(int64_t)>& b) {
  const int64_t blocks = std::min<int64_t>((rows + 63) / 64, 64);
  const int64_t pieces = (rows + (256 * blocks) - 1) / (256 * blocks);
  float total = 0;
  int64_t row = 0;
  for (int64_t block = 0; block < blocks; ++block) {
    float sum = 0;
    for (int64_t piece = 1; piece <= pieces; ++piece) {
      float partial = 0;
      for (; row < rows * ((block * pieces) + piece) / (blocks * pieces); ++row) {
        partial = std::fma(a(row), b(row), partial);
      }
      sum += partial;
    }
    total += sum;
  }
  return total;
}

float always_one(int64_t /*row*/) { return 1; }

void reference_batch_norm(NormCase& test, int64_t column, bool measured, bool relu) {
  const int64_t rows = test.rows;
  const auto count = static_cast<float>(rows);
  const auto at = [&](int64_t row) { return (row * test.width) + column; };
  const int64_t sampled = std::min<int64_t>(rows, 16);
  float mean = 0;
  for (int64_t i = 0; i < sampled; ++i) {
    mean += test.x[at(i * (rows - 1) / std::max<int64_t>(sampled - 1, 1))];
  }
  mean /= static_cast<float>(sampled);
  const auto distance = [&](int64_t row) { return test.x[at(row)] - mean; };
  const float offset = sum_down_rows(rows, distance, always_one) / count;
  const float variance = std::fma(-offset, offset, sum_down_rows(rows, distance, distance) / count);
  mean += offset;

  const float inverse = 1 / std::sqrt(variance + norm_epsilon);
  const float scale = test.weight[column] * inverse;
  for (int64_t row = 0; row < rows; ++row) {
    const float y = std::fma(distance(row), scale, test.bias[column]);
    test.y[at(row)] = relu ? std::max(y, 0.0F) : y;
  }
  const auto dy = [&](int64_t row) { return relu && test.y[at(row)] == 0 ? 0 : test.dy[at(row)]; };
  const float sum = sum_down_rows(rows, dy, always_one);
  const float projection = sum_down_rows(rows, dy, distance);
  test.bias_gradient[column] = sum;
  test.weight_gradient[column] = projection * inverse;
  const float share = measured ? 1 / count : 0;
  for (int64_t row = 0; row < rows; ++row) {
    test.dx[at(row)] = scale * std::fma(projection * (share * inverse * inverse),
                                        mean - test.x[at(row)], dy(row) - (sum * share));
  }
}

void run_batch_norm(NormCase& test, bool measured, std::optional<Function> activation = {}) {
  Scratch scratch;
  Numbers mean(test.width, nan);
  Numbers variance(test.width, nan);
  measure_columns(test.x, mean, variance, scratch);
  const BatchNormalization norm{
      {test.weight, test.bias, norm_epsilon}, mean, variance, measured, activation};
  batch_norm(norm, test.x, vector_tensor(test.y), scratch);
  test.dx = test.dy;
  batch_norm_backward(norm, test.x, {test.dx, test.dx, test.weight_gradient, test.bias_gradient},
                      scratch);
}

void reference_layer_norm(NormCase& test) {
  const int64_t width = test.width;
  const auto average = [&](const std::function<float(int64_t)>& term) {
    return reference_sum(width, term) / static_cast<float>(width);
  };
  Numbers normals(test.x.size());
  for (int64_t first = 0; first < std::ssize(test.x); first += width) {
    const float* x = &test.x[first];
    float* normal = &normals[first];
    const float mean = average([&](int64_t i) { return x[i]; });
    const float variance = average([&](int64_t i) { return (x[i] - mean) * (x[i] - mean); });
    const float inverse = 1 / std::sqrt(variance + norm_epsilon);
    for (int64_t i = 0; i < width; ++i) normal[i] = (x[i] - mean) * inverse;
    const auto weighted = [&](int64_t i) { return test.dy[first + i] * test.weight[i]; };
    const float offset = average(weighted);
    const float slope = average([&](int64_t i) { return weighted(i) * normal[i]; });
    for (int64_t i = 0; i < width; ++i) {
      test.y[first + i] = std::fma(normal[i], test.weight[i], test.bias[i]);
      test.dx[first + i] = inverse * std::fma(-slope, normal[i], weighted(i) - offset);
    }
  }
  for (int64_t i = 0; i < width; ++i) {
    const auto dy = [&](int64_t row) { return test.dy[(row * width) + i]; };
    test.bias_gradient[i] = sum_down_rows(test.rows, dy, always_one);
    test.weight_gradient[i] =
        sum_down_rows(test.rows, dy, [&](int64_t row) { return normals[(row * width) + i]; });
  }
}

void run_layer_norm(NormCase& test) {
  Scratch scratch;
  Numbers moments(2 * test.rows);
  layer_norm({test.weight, test.bias, norm_epsilon}, test.x, test.y, moments);
  test.dx = test.dy;
  layer_norm_backward({.weight = test.weight}, test.x, moments,
                      {test.dx, test.dx, test.weight_gradient, test.bias_gradient}, scratch);
}

/// Compares each gradient of Σ y dy with a central difference.
void check_norm_gradients(const std::function<void(NormCase&)>& run) {
  NormCase base(6, 5);
  run(base);
  const auto check = [&](Numbers NormCase::* operand, const Numbers& gradient) {
    for (size_t i = 0; i < gradient.size(); ++i) {
      double slope = 0;
      for (const float step : {-0.01F, 0.01F}) {
        NormCase moved = base;
        (moved.*operand)[i] += step;
        run(moved);
        for (size_t j = 0; j < moved.y.size(); ++j) slope += moved.y[j] * base.dy[j] / (2.0 * step);
      }
      CHECK(gradient[i] == doctest::Approx(slope).epsilon(1e-3));
    }
  };
  check(&NormCase::x, base.dx);
  check(&NormCase::weight, base.weight_gradient);
  check(&NormCase::bias, base.bias_gradient);
}

}  // namespace

TEST_CASE("batch normalisation and its gradients have the bits of a plain loop") {
  for (const NormCase& operands : norm_cases()) {
    for (int variant = 0; variant < 4; ++variant) {
      CAPTURE(operands.rows);
      CAPTURE(variant);
      const bool measured = variant / 2 == 1;
      const bool relu = variant % 2 == 1;
      NormCase expected = operands;
      for (int64_t c = 0; c < operands.width; ++c)
        reference_batch_norm(expected, c, measured, relu);
      with_each_thread_count([&] {
        NormCase test = operands;
        run_batch_norm(test, measured, relu ? std::optional(Function::relu) : std::nullopt);
        test.check_same(expected);
      });
    }
  }
}

TEST_CASE("an activation within batch normalisation has the bits of one after it") {
  for (const NormCase& operands : norm_cases()) {
    for (const Function activation : {Function::hard_swish, Function::silu, Function::gelu}) {
      CAPTURE(operands.rows);
      const ComputeScope scope(1);
      NormCase expected = operands;
      run_batch_norm(expected, true);
      function_backward(activation, expected.y, expected.dy, expected.dy);
      run_batch_norm(expected, true);
      apply_function(activation, expected.y, expected.y);
      with_each_thread_count([&] {
        NormCase test = operands;
        run_batch_norm(test, true, activation);
        test.check_same(expected);
      });
    }
  }
}

TEST_CASE("layer normalisation and its gradients have the bits of a plain loop") {
  for (const NormCase& operands : norm_cases()) {
    CAPTURE(operands.rows);
    NormCase expected = operands;
    reference_layer_norm(expected);
    with_each_thread_count([&] {
      NormCase test = operands;
      run_layer_norm(test);
      test.check_same(expected);
    });
  }
}

TEST_CASE("the gradients of both normalisations are their slopes") {
  check_norm_gradients([](NormCase& test) { run_batch_norm(test, true); });
  check_norm_gradients(run_layer_norm);
}

TEST_CASE("a normalisation of no rows has gradients of zero") {
  NormCase batch(0, 3);
  NormCase layer(0, 3);
  run_batch_norm(batch, true, Function::relu);
  run_layer_norm(layer);
  for (const NormCase& test : {batch, layer}) {
    CHECK(test.weight_gradient == Numbers(3));
    CHECK(test.bias_gradient == Numbers(3));
  }
}

TEST_CASE("columns of millions of numbers far from zero are measured accurately") {
  Numbers x = random_numbers(3'000'000, 5, 1);
  for (float& value : x) value += 10'000;
  const auto count = static_cast<double>(x.size());
  double exact_mean = 0;
  double exact_variance = 0;
  for (const float value : x) exact_mean += value / count;
  for (const float value : x) exact_variance += (value - exact_mean) * (value - exact_mean) / count;
  Numbers mean(1);
  Numbers variance(1);
  Scratch scratch;
  measure_columns(x, mean, variance, scratch);
  CHECK(ulp_error(mean[0], exact_mean) < 1);
  CHECK(ulp_error(variance[0], exact_variance) < 16);
}

}  // namespace edl::test::kernels
