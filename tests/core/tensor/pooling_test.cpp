#include "core/tensor/pooling.h"

#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {
namespace {

constexpr int64_t pooled_images = 7;

// An axis is {length, size, stride, dilation, before, after}.
const std::vector<Window> pooling_windows = {
    {{28, 2, 2}, {28, 2, 2}, 32},
    {{31, 3, 2, 1, 1, 1}, {30, 3, 2, 1, 1, 1}, 19},
    {{9, 3, 1, 2, 2, 1}, {11, 2, 3, 3, 1, 4}, 3},
    {{7, 7}, {5, 5}, 8},
    {{1, 1}, {6, 2, 1, 1, 3, 3}, 9},  // Some windows lie wholly in the padding.
    {{4, 2}, {4, 2}, 0},
};

/// The offsets in the images under the window of one pooled float, row by row.
std::vector<Integers> taps_of(const Window& window, int64_t pooled) {
  const int64_t pixel = pooled / window.channels % window.output_pixels();
  const int64_t image = pooled / window.channels / window.output_pixels();
  std::vector<Integers> rows(window.down.size);
  for (int64_t i = 0; i < window.down.size; ++i) {
    for (int64_t j = 0; j < window.across.size; ++j) {
      const int64_t row =
          window.down.start(pixel / window.across.positions()) + (i * window.down.dilation);
      const int64_t column =
          window.across.start(pixel % window.across.positions()) + (j * window.across.dilation);
      if (row < 0 || row >= window.down.length) continue;
      if (column < 0 || column >= window.across.length) continue;
      rows[i].push_back((image * window.image_floats()) +
                        (((row * window.across.length) + column) * window.channels) +
                        (pooled % window.channels));
    }
  }
  return rows;
}

/// -1 if the window has no taps.
int64_t winning_tap(const Window& window, const Numbers& x, int64_t pooled) {
  int64_t best = -1;
  for (const Integers& row : taps_of(window, pooled)) {
    for (const int64_t tap : row) {
      if (best < 0 || x[tap] > x[best] || std::isnan(x[tap])) best = tap;
    }
  }
  return best;
}

}  // namespace

TEST_CASE("max pooling keeps NaN, and sends the gradient to the first of tied maxima") {
  for (const Window& window : pooling_windows) {
    CAPTURE(window.channels);
    Numbers x = with_odd_floats(random_numbers(pooled_images * window.image_floats(), 1), 1);
    for (float& value : x) value = std::floor(value);
    const Numbers dy = random_numbers(pooled_images * window.output_pixels() * window.channels, 2);
    Numbers expected(dy.size(), -inf);
    Numbers expected_dx(x.size());
    for (int64_t i = 0; i < std::ssize(dy); ++i) {
      const int64_t best = winning_tap(window, x, i);
      if (best < 0) continue;
      expected[i] = x[best];
      expected_dx[best] += dy[i];
    }
    with_each_thread_count([&] {
      Numbers y(dy.size(), 7);
      Numbers winners(dy.size(), nan);
      Numbers dx(x.size(), nan);
      max_pool(window, x, y, {});
      check_bits(y, expected);
      max_pool(window, x, y, winners);
      max_pool_backward(window, winners, dy, dx);
      check_bits(y, expected);
      check_bits(dx, expected_dx);
    });
  }
}

TEST_CASE("sum pooling and its gradient have the bits of a plain loop") {
  constexpr float scale = 1.0F / 9;
  for (const Window& window : pooling_windows) {
    CAPTURE(window.channels);
    const Numbers x = random_numbers(pooled_images * window.image_floats(), 3);
    const Numbers dy = random_numbers(pooled_images * window.output_pixels() * window.channels, 4);
    Numbers expected(dy.size());
    Numbers expected_dx(x.size());
    for (int64_t i = 0; i < std::ssize(dy); ++i) {
      for (const Integers& row : taps_of(window, i)) {
        float sum = 0;
        for (const int64_t tap : row) {
          sum += x[tap];
          expected_dx[tap] = std::fma(scale, dy[i], expected_dx[tap]);
        }
        expected[i] += sum;
      }
      expected[i] *= scale;
    }
    with_each_thread_count([&] {
      Numbers y(dy.size(), nan);
      Numbers dx(x.size(), nan);
      sum_pool(window, scale, x, y);
      sum_pool_backward(window, scale, dy, dx);
      check_bits(y, expected);
      check_bits(dx, expected_dx);
    });
  }
}

}  // namespace edl::test::kernels
