#include "core/tensor/convolution.h"

#include <doctest/doctest.h>

#include "core/tensor/parallel.h"
#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

struct Convolved {
  std::vector<float> y;
  std::vector<float> dx;
  std::vector<float> dw;
  std::vector<float> db;
};

struct ConvolutionCase {
  ConvolutionCase(const Window& shape, int64_t filter_count, int64_t records)
      : window(shape),
        filters(filter_count),
        x(random_floats(RandomKey(1), records * window.image_floats())),
        w(random_floats(RandomKey(2), window.size * window.size * window.channels * filters)),
        b(random_floats(RandomKey(3), filters)),
        dy(random_floats(RandomKey(4), records * window.output_pixels() * filters)) {}

  [[nodiscard]] Convolved filled_with(float value) const {
    return {std::vector(dy.size(), value), std::vector(x.size(), value),
            std::vector(w.size(), value), std::vector(b.size(), value)};
  }

  [[nodiscard]] Convolved by(const ConvolutionMethod& method, int threads) const {
    const ComputeScope scope(threads);
    const Affine affine{{w.data(), std::ssize(w) / filters, filters}, b};
    Convolved result = filled_with(NAN);
    std::vector<float> gradient = dy;
    Scratch scratch;
    method.forward(window, affine, x, result.y, scratch);
    scratch.release();
    method.backward(window, affine, x, result.y, {gradient, result.dx, result.dw, result.db},
                    scratch);
    return result;
  }

  [[nodiscard]] Convolved by_definition() const {
    Convolved result = filled_with(0);
    for (int64_t output = 0; output < std::ssize(dy); ++output) {
      const int64_t filter = output % filters;
      const int64_t pixel = output / filters % window.output_pixels();
      const int64_t image = output / filters / window.output_pixels();
      result.y[output] = b[filter];
      result.db[filter] += dy[output];
      for (int64_t tap = 0; tap < window.size * window.size; ++tap) {
        const int64_t row = window.start(pixel / window.output_width()) + (tap / window.size);
        const int64_t column = window.start(pixel % window.output_width()) + (tap % window.size);
        if (!window.contains(row, column)) continue;
        for (int64_t channel = 0; channel < window.channels; ++channel) {
          const int64_t input = window.offset(image, row, column) + channel;
          const int64_t weight = (((tap * window.channels) + channel) * filters) + filter;
          result.y[output] += x[input] * w[weight];
          result.dx[input] += dy[output] * w[weight];
          result.dw[weight] += dy[output] * x[input];
        }
      }
    }
    return result;
  }

  Window window;
  int64_t filters;
  std::vector<float> x;
  std::vector<float> w;
  std::vector<float> b;
  std::vector<float> dy;
};

void check_close(const Convolved& actual, const Convolved& expected) {
  CHECK(relative_error(actual.y, expected.y) < 3e-5);
  CHECK(relative_error(actual.dx, expected.dx) < 3e-5);
  CHECK(relative_error(actual.dw, expected.dw) < 3e-5);
  CHECK(relative_error(actual.db, expected.db) < 3e-5);
}

TEST_CASE("a convolution by patches is the convolution as defined") {
  for (const ConvolutionCase& example :
       {ConvolutionCase({9, 7, 1, 3, 1, 0}, 5, 2), ConvolutionCase({11, 12, 3, 7, 2, 3}, 4, 2),
        ConvolutionCase({6, 5, 4, 1, 1, 0}, 3, 3), ConvolutionCase({6, 5, 4, 1, 2, 0}, 3, 3),
        ConvolutionCase({8, 8, 2, 2, 3, 1}, 1, 1), ConvolutionCase({1, 1, 2, 3, 2, 1}, 2, 1),
        // Enough rows for several bands.
        ConvolutionCase({31, 30, 10, 3, 1, 1}, 2, 7)}) {
    const Convolved expected = example.by_definition();
    for (const int threads : {1, 2})
      check_close(example.by(patch_convolution(), threads), expected);
  }
}

TEST_CASE("Winograd's convolution equals the one by patches, with partial tiles and groups") {
  for (const ConvolutionCase& example : {ConvolutionCase({10, 10, 16, 3, 1, 0}, 16, 1),
                                         ConvolutionCase({13, 11, 32, 3, 1, 1}, 16, 29),
                                         ConvolutionCase({30, 29, 16, 3, 1, 2}, 48, 5)}) {
    REQUIRE(suits_winograd(example.window, example.filters));
    const Convolved expected = example.by(patch_convolution(), 1);
    for (const int threads : {1, 2})
      check_close(example.by(winograd_convolution(), threads), expected);
  }
}

TEST_CASE("a window of zeros gives exactly the bias, whatever else its tile holds") {
  ConvolutionCase example({10, 10, 16, 3, 1, 0}, 16, 1);
  std::fill(example.x.begin() + example.window.offset(0, 2, 0), example.x.end(), 0.0F);
  std::ranges::fill(example.b, 0.0F);

  const std::vector<float> y = example.by(winograd_convolution(), 1).y;

  CHECK(std::ranges::count(y, 0.0F) == 6 * 8 * 16);
}

}  // namespace
}  // namespace edl::test
