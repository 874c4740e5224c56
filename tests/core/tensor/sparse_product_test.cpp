#include "core/tensor/sparse_product.h"

#include <doctest/doctest.h>

#include "core/tensor/affine.h"
#include "core/tensor/parallel.h"
#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

std::vector<float> thinned_floats(uint64_t seed, int64_t count, float share) {
  std::vector<float> values = random_floats(RandomKey(seed), count);
  for (int64_t i = 0; i < count; ++i) {
    if (RandomKey(seed).with("kept").uniform(i) >= share) values[i] = 0;
  }
  return values;
}

std::vector<float> dense_product(const Matrix& a, const Matrix& b) {
  std::vector<float> result(a.rows * b.columns);
  multiply(a, b, result.data());
  return result;
}

void check_product(const Matrix& a, const Matrix& b) {
  for (const Write write : {Write::replace, Write::add}) {
    std::vector<float> expected = random_floats(RandomKey(3), a.rows * b.columns);
    std::vector<float> actual = expected;
    if (write == Write::replace) std::ranges::fill(actual, NAN);
    multiply(a, b, expected.data(), write);
    multiply_sparse(a, b, actual.data(), write);
    CHECK(relative_error(actual, expected) < 1e-5);
  }
}

TEST_CASE("the sparse product equals the dense one, with partial tiles, transposes and threads") {
  for (const auto [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 5, 1}, {64, 64, 64}, {7, 200, 129}, {530, 97, 63}}) {
    for (const float share : {0.4F, 1.0F}) {
      const std::vector<float> a = thinned_floats(1, rows * depth, share);
      const std::vector<float> b = random_floats(RandomKey(2), depth * columns);
      for (const int threads : {1, 2}) {
        const ComputeScope scope(threads);
        for (const bool a_transposed : {false, true}) {
          check_product({a.data(), rows, depth, a_transposed}, {b.data(), depth, columns, false});
          check_product({a.data(), rows, depth, a_transposed}, {b.data(), depth, columns, true});
        }
      }
    }
  }
}

TEST_CASE("the sparse product does not skip a NaN, and a row of zeros gives zeros") {
  const std::vector<float> a = {0, NAN, 0, 0};
  const std::vector<float> b = {1, 2};
  std::vector<float> result = {7, 7};

  multiply_sparse({a.data(), 2, 2}, {b.data(), 2, 1}, result.data(), Write::replace);

  CHECK(std::isnan(result[0]));
  CHECK(result[1] == 0);
}

TEST_CASE("the sparse product is estimated to be quicker only with many zeros and wide rows") {
  const ComputeScope scope(1);
  const auto cost = [](float share, int64_t columns) {
    const std::vector<float> a = thinned_floats(1, int64_t{64} * 256, share);
    return sparse_cost({a.data(), 64, 256}, {nullptr, 256, columns});
  };

  CHECK(cost(0.3F, 128) < 0.7);
  CHECK(cost(1, 128) > 1);
  CHECK(cost(0.3F, 10) > 1);
}

TEST_CASE("a dense layer's gradients are the same wherever its zeros are") {
  const ComputeScope scope(1);
  constexpr int64_t rows = 200;
  constexpr int64_t inputs = 125;
  constexpr int64_t outputs = 64;
  const std::vector<float> w = random_floats(RandomKey(1), inputs * outputs);
  const Affine affine{.weights = {w.data(), inputs, outputs}};
  for (const auto& [x_share, dy_share] : {std::pair{0.1F, 1.0F}, {1.0F, 0.1F}}) {
    const std::vector<float> x = thinned_floats(2, rows * inputs, x_share);
    std::vector<float> dy = thinned_floats(3, rows * outputs, dy_share);
    const Matrix x_matrix{x.data(), rows, inputs};
    const Matrix dy_matrix{dy.data(), rows, outputs};
    std::vector<float> y(dy.size(), NAN);
    std::vector<float> dx(x.size(), NAN);
    std::vector<float> dw(w.size(), NAN);
    Scratch scratch;

    affine_forward(affine, x, y);
    affine_backward(affine, x, y, {dy, dx, dw}, Write::replace, scratch);

    CHECK(relative_error(y, dense_product(x_matrix, affine.weights)) < 1e-5);
    CHECK(relative_error(dx, dense_product(dy_matrix, affine.weights.t())) < 1e-5);
    CHECK(relative_error(dw, dense_product(x_matrix.t(), dy_matrix)) < 1e-5);
  }
}

TEST_CASE("a transpose moves every value, in whole squares and at the edges") {
  constexpr int64_t rows = 19;
  constexpr int64_t columns = 29;
  const std::vector<float> from = random_floats(RandomKey(1), rows * columns);
  std::vector<float> expected(from.size());
  for (int64_t i = 0; i < rows * columns; ++i)
    expected[(i % columns * rows) + (i / columns)] = from[i];
  std::vector<float> to(from.size());

  transpose(from.data(), rows, columns, to.data());

  CHECK(to == expected);
}

}  // namespace
}  // namespace edl::test
