#include "tests/core/tensor/convolution_reference.h"

namespace edl::test::kernels {
namespace {

/// The offset of a pixel's first channel, or -1 past the image's edge.
int64_t pixel_offset(const Window& images, int64_t image, int64_t row, int64_t column) {
  if (row < 0 || row >= images.down.length || column < 0 || column >= images.across.length)
    return -1;
  return (image * images.image_floats()) +
         (((row * images.across.length) + column) * images.channels);
}

/// Calls `visit(input, weight)` for each term of one output.
template <typename Visit>
void each_term(const ConvolutionCase& c, int64_t output, const Visit& visit) {
  const Window& w = c.window;
  const int64_t filter = output % c.filters;
  const int64_t pixel = output / c.filters % w.output_pixels();
  const int64_t channels = w.channels / c.groups;
  const int64_t first_channel = filter / (c.filters / c.groups) * channels;
  for (int64_t tap = 0; tap < w.down.size * w.across.size; ++tap) {
    const int64_t input = pixel_offset(
        w, output / c.filters / w.output_pixels(),
        w.down.start(pixel / w.across.positions()) + (tap / w.across.size * w.down.dilation),
        w.across.start(pixel % w.across.positions()) + (tap % w.across.size * w.across.dilation));
    for (int64_t channel = 0; input >= 0 && channel < channels; ++channel) {
      visit(input + first_channel + channel, (((tap * channels) + channel) * c.filters) + filter);
    }
  }
}

template <typename Real>
Convolved convolved_in(const ConvolutionCase& c) {
  const ComputeScope scope(1);
  Convolved result = c.filled_with(0);
  std::vector<Real> dx(c.x.size());
  std::vector<Real> dw(c.w.size());
  std::vector<Real> db(c.bias.size());
  Numbers dy = c.dy;
  for (int64_t output = 0; output < std::ssize(dy); ++output) {
    Real chain = 0;
    each_term(c, output, [&](int64_t input, int64_t weight) {
      chain = std::fma(Real{c.x[input]}, Real{c.w[weight]}, chain);
    });
    result.y[output] = finished(chain, c.bias.empty() ? 0 : c.bias[output % c.filters], c.relu);
    if (c.relu && result.y[output] <= 0) dy[output] = 0;
    if (!db.empty()) db[output % c.filters] += dy[output];
    each_term(c, output, [&](int64_t input, int64_t weight) {
      dx[input] = std::fma(Real{dy[output]}, Real{c.w[weight]}, dx[input]);
      dw[weight] = std::fma(Real{dy[output]}, Real{c.x[input]}, dw[weight]);
    });
  }
  for (size_t i = 0; i < dx.size(); ++i) result.dx[i] = finished(dx[i]);
  for (size_t i = 0; i < dw.size(); ++i) result.dw[i] = finished(dw[i]);
  result.db.assign(db.begin(), db.end());
  if (sizeof(Real) == sizeof(float)) {  // These sums have a test of their own.
    Scratch scratch;
    epilogue_backward({}, dy, result.db, scratch);
  }
  return result;
}

using Square = std::array<float, 36>;  // Rows are 6 apart, whatever the square's side.

constexpr Square winograd_g{1 / 4.0F,  0,          0,         0, 0, 0,  //
                            -1 / 6.0F, -1 / 6.0F,  -1 / 6.0F, 0, 0, 0,  //
                            -1 / 6.0F, 1 / 6.0F,   -1 / 6.0F, 0, 0, 0,  //
                            1 / 24.0F, 1 / 12.0F,  1 / 6.0F,  0, 0, 0,  //
                            1 / 24.0F, -1 / 12.0F, 1 / 6.0F,  0, 0, 0,  //
                            0,         0,          1,         0, 0, 0};
constexpr Square winograd_b_t{4, 0,  -5, 0,  1, 0,  //
                              0, -4, -4, 1,  1, 0,  //
                              0, 4,  -4, -1, 1, 0,  //
                              0, -2, -1, 2,  1, 0,  //
                              0, 2,  -1, -2, 1, 0,  //
                              0, 4,  0,  -5, 0, 1};
constexpr Square winograd_a_t{1, 1, 1,  1, 1,  0,  //
                              0, 1, -1, 2, -2, 0,  //
                              0, 1, 1,  4, 4,  0,  //
                              0, 1, -1, 8, -8, 1};

Square turned(const Square& square) {
  Square result{};
  for (size_t i = 0; i < 36; ++i) result[i] = square[(i % 6 * 6) + (i / 6)];
  return result;
}

/// M · square · Mᵀ, leaving out the zeros of M.
Square sandwiched(const Square& m, Square square) {
  for (int side = 0; side < 2; ++side) {
    Square result{};
    for (size_t i = 0; i < 36; ++i) {
      result[i] = -0.0F;
      for (size_t k = 0; k < 6; ++k) {
        const float factor = m[(i / 6 * 6) + k];
        if (factor != 0) result[i] = std::fma(factor, square[(i % 6 * 6) + k], result[i]);
      }
    }
    square = result;
  }
  return square;
}

void add_points(const Square& a, const Square& b, Square& chains) {
  for (size_t i = 0; i < 36; ++i) chains[i] = finished(std::fma(a[i], b[i], chains[i]));
}

/// One channel of a square of pixels.
struct PixelSquare {
  Window images;
  int64_t image = 0;
  int64_t top = 0;
  int64_t left = 0;
  int64_t side = 0;

  /// Calls `visit(index in a Square, offset in the images)` for the pixels within the image.
  template <typename Visit>
  void each(int64_t channel, const Visit& visit) const {
    for (int64_t i = 0; i < side * side; ++i) {
      const int64_t offset = pixel_offset(images, image, top + (i / side), left + (i % side));
      if (offset >= 0) visit((i / side * 6) + (i % side), offset + channel);
    }
  }
  [[nodiscard]] Square read(const Numbers& numbers, int64_t channel) const {
    Square square{};
    each(channel, [&](int64_t i, int64_t offset) { square[i] = numbers[offset]; });
    return square;
  }
};

/// Carries one tile forward and backward. `u` and `du` are [channels, filters].
void winograd_tile(const ConvolutionCase& c, const PixelSquare& input, const PixelSquare& output,
                   const std::vector<Square>& u, std::vector<Square>& du, Convolved& result) {
  std::vector<Square> v(c.window.channels);
  std::vector<Square> dv(c.window.channels);
  for (size_t i = 0; i < v.size(); ++i) v[i] = sandwiched(winograd_b_t, input.read(c.x, i));
  for (int64_t filter = 0; filter < c.filters; ++filter) {
    Square m{};
    for (size_t i = 0; i < v.size(); ++i) add_points(v[i], u[(i * c.filters) + filter], m);
    const Square y = sandwiched(winograd_a_t, m);
    Square dy = output.read(c.dy, filter);
    output.each(filter, [&](int64_t i, int64_t offset) {
      bool blank = true;
      each_term(c, offset, [&](int64_t term, int64_t) { blank = blank && c.x[term] == 0; });
      result.y[offset] = finished(blank ? 0 : y[i], c.bias.empty() ? 0 : c.bias[filter], c.relu);
      if (c.relu && result.y[offset] <= 0) dy[i] = 0;
    });
    const Square dm = sandwiched(turned(winograd_a_t), dy);
    if (!c.bias.empty()) result.db[filter] += dm[7];
    for (size_t i = 0; i < v.size(); ++i) {
      add_points(v[i], dm, du[(i * c.filters) + filter]);
      add_points(dm, u[(i * c.filters) + filter], dv[i]);
    }
  }
  for (size_t channel = 0; channel < v.size(); ++channel) {
    const Square dx = sandwiched(turned(winograd_b_t), dv[channel]);
    input.each(channel, [&](int64_t i, int64_t offset) { result.dx[offset] += dx[i]; });
  }
}

}  // namespace

Convolved convolved_in_floats(const ConvolutionCase& example) {
  return convolved_in<float>(example);
}
Convolved convolved_in_doubles(const ConvolutionCase& example) {
  return convolved_in<double>(example);
}

Convolved convolved_by_winograd(const ConvolutionCase& example) {
  const ComputeScope scope(1);
  const Window& w = example.window;
  Convolved result = example.filled_with(0);
  const PixelSquare taps{{{3}, {3}, w.channels * example.filters}, 0, 0, 0, 3};
  std::vector<Square> u(taps.images.channels);
  std::vector<Square> du(u.size());
  for (size_t i = 0; i < u.size(); ++i) u[i] = sandwiched(winograd_g, taps.read(example.w, i));
  const Window outputs{{w.down.positions()}, {w.across.positions()}, example.filters};
  for (int64_t image = 0; image < example.records; ++image) {
    for (int64_t top = 0; top < outputs.down.length; top += 4) {
      for (int64_t left = 0; left < outputs.across.length; left += 4) {
        winograd_tile(example, {w, image, w.down.start(top), w.across.start(left), 6},
                      {outputs, image, top, left, 4}, u, du, result);
      }
    }
  }
  for (size_t i = 0; i < u.size(); ++i) {
    const Square dw = sandwiched(turned(winograd_g), du[i]);
    taps.each(i, [&](int64_t tap, int64_t offset) { result.dw[offset] = dw[tap]; });
  }
  return result;
}

}  // namespace edl::test::kernels
