// The transforms of Winograd's F(4×4, 3×3): output = Aᵀ [(G filter Gᵀ) ⊙ (Bᵀ input B)] A.
// The template parameter `V` supplies one instruction set's SIMD vector type and operations:
// `V::all` broadcasts a float, and `V::at_least` is a maximum. `Points` is a tile in Winograd's
// basis, with element i's channels at `first + i * stride`. `Pixels` is a square of pointers, each
// to one pixel's channels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/tensor/winograd.h"

namespace edl::winograd {

template <size_t Rows, size_t Columns>
using Basis = std::array<std::array<float, Columns>, Rows>;

template <size_t Rows, size_t Columns>
constexpr Basis<Columns, Rows> transposed(const Basis<Rows, Columns>& basis) {
  Basis<Columns, Rows> result{};
  for (size_t row = 0; row < Rows; ++row) {
    for (size_t column = 0; column < Columns; ++column) result[column][row] = basis[row][column];
  }
  return result;
}

// The matrices of the formula above. `_t` marks a transpose.
inline constexpr Basis<6, 3> g = {{{1 / 4.0F, 0, 0},
                                   {-1 / 6.0F, -1 / 6.0F, -1 / 6.0F},
                                   {-1 / 6.0F, 1 / 6.0F, -1 / 6.0F},
                                   {1 / 24.0F, 1 / 12.0F, 1 / 6.0F},
                                   {1 / 24.0F, -1 / 12.0F, 1 / 6.0F},
                                   {0, 0, 1}}};
inline constexpr Basis<6, 6> b_t = {{{4, 0, -5, 0, 1, 0},
                                     {0, -4, -4, 1, 1, 0},
                                     {0, 4, -4, -1, 1, 0},
                                     {0, -2, -1, 2, 1, 0},
                                     {0, 2, -1, -2, 1, 0},
                                     {0, 4, 0, -5, 0, 1}}};
inline constexpr Basis<4, 6> a_t = {
    {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}};
inline constexpr Basis<3, 6> g_t = transposed(g);
inline constexpr Basis<6, 6> b = transposed(b_t);
inline constexpr Basis<6, 4> a = transposed(a_t);

/// M · x, as a sum over the entries of each row of M that are not zero. Once the loops are
/// unrolled, entries of ±1 cost only an addition or a subtraction.
template <typename V, const auto& M, size_t Columns>
auto times(const std::array<typename V::Vector, Columns>& x) {
  std::array<typename V::Vector, M.size()> y;
#pragma GCC unroll 6
  for (size_t row = 0; row < M.size(); ++row) {
    bool started = false;
#pragma GCC unroll 6
    for (size_t column = 0; column < Columns; ++column) {
      const float factor = M[row][column];
      if (factor == 0) continue;
      if (!started) {
        y[row] = factor * x[column];
      } else if (factor == 1 || factor == -1) {
        y[row] += factor * x[column];
      } else {
        y[row] = V::fma(V::all(factor), x[column], y[row]);
      }
      started = true;
    }
  }
  return y;
}

/// M · square · Mᵀ for each channel: first along the square's rows, then along its columns.
/// `source(index)` points to an element's channels, and `put(index, channel, vector)` stores.
template <typename V, const auto& M, typename Source, typename Put>
void sandwich(const Source& source, int64_t channels, const Put& put) {
  constexpr size_t rows = M.size();
  constexpr size_t columns = M[0].size();
  for (int64_t channel = 0; channel < channels; channel += V::lanes) {
    std::array<std::array<typename V::Vector, rows>, columns> half;
    std::array<typename V::Vector, columns> x;
#pragma GCC unroll 6
    for (size_t line = 0; line < columns; ++line) {
#pragma GCC unroll 6
      for (size_t i = 0; i < columns; ++i) x[i] = V::load(source((line * columns) + i) + channel);
      half[line] = times<V, M>(x);
    }
#pragma GCC unroll 6
    for (size_t column = 0; column < rows; ++column) {
#pragma GCC unroll 6
      for (size_t i = 0; i < columns; ++i) x[i] = half[i][column];
      const auto y = times<V, M>(x);
#pragma GCC unroll 6
      for (size_t i = 0; i < rows; ++i) put((i * rows) + column, channel, y[i]);
    }
  }
}

template <typename V, const auto& M>
[[gnu::flatten]] void from_pixels(const ConstPixels& pixels, Points tile, int64_t channels) {
  sandwich<V, M>([&](size_t index) { return pixels[index]; }, channels,
                 [&](int64_t index, int64_t channel, typename V::Vector value) {
                   V::store(tile.first + (index * tile.stride) + channel, value);
                 });
}

/// Transforms `tile` by M, and stores `finish(value, pixel, channel)` in each pixel. `pixel` points
/// to that pixel's channels, and `channel` is the first channel of the vector `value`.
template <typename V, const auto& M, typename Finish>
void to_pixels(Points tile, const Pixels& pixels, int64_t channels, const Finish& finish) {
  sandwich<V, M>([&](int64_t index) { return tile.first + (index * tile.stride); }, channels,
                 [&](size_t index, int64_t channel, typename V::Vector value) {
                   V::store(pixels[index] + channel, finish(value, pixels[index], channel));
                 });
}

/// Results are raised to `floor`: 0 for a fused ReLU, otherwise -infinity.
template <typename V>
[[gnu::flatten]] void to_output(Points tile, const Pixels& pixels, int64_t channels,
                                const float* bias, float floor) {
  to_pixels<V, a_t>(tile, pixels, channels, [&](auto value, const float*, int64_t channel) {
    return V::at_least(value + V::load(bias + channel), V::all(floor));
  });
}

template <typename V>
[[gnu::flatten]] void add_to_input_gradient(Points tile, const Pixels& pixels, int64_t channels) {
  to_pixels<V, b>(tile, pixels, channels, [](auto value, const float* pixel, int64_t channel) {
    return V::load(pixel + channel) + value;
  });
}

template <typename V>
[[gnu::flatten]] void to_filter_gradient(Points tile, const Pixels& pixels, int64_t channels) {
  to_pixels<V, g_t>(tile, pixels, channels,
                    [](auto value, const float*, int64_t) { return value; });
}

template <typename V>
consteval Transforms transforms_for() {
  // The three `from_pixels` transform a filter, an input and an output's gradient.
  return {from_pixels<V, g>, from_pixels<V, b_t>,      to_output<V>,
          from_pixels<V, a>, add_to_input_gradient<V>, to_filter_gradient<V>};
}

}  // namespace edl::winograd
