// The three changes of basis of Winograd's F(4×4, 3×3), and their transposes for the backward pass
// (Lavin and Gray's matrices, for the interpolation points 0, ±1, ±2 and infinity):
//
//   output = Aᵀ [(G filter Gᵀ) ⊙ (Bᵀ input B)] A
#pragma once

#include <array>
#include <cstdint>

namespace edl::winograd {

inline constexpr int64_t filter_side = 3;
inline constexpr int64_t output_side = 4;
inline constexpr int64_t input_side = 6;
inline constexpr int64_t points = input_side * input_side;  // A transformed tile's elements.

/// The number of channels must be a multiple of `lanes`.
inline constexpr int64_t lanes = 16;

/// A square of pixels, row by row. Each element points to one pixel's channels. A filter or an
/// output tile is smaller than an input tile, and uses only the first elements.
using Pixels = std::array<float*, points>;
using ConstPixels = std::array<const float*, points>;

/// A tile in Winograd's basis: point p's channels are at `first + p * stride`.
struct Points {
  float* first = nullptr;
  int64_t stride = 0;
};

/// One instruction set's kernels. `from_*` go from pixels to Winograd's basis, and the others back.
struct Transforms {
  using From = void (*)(const ConstPixels& pixels, Points tile, int64_t channels);
  using To = void (*)(Points tile, const Pixels& pixels, int64_t channels);

  From from_filter = nullptr;
  From from_input = nullptr;
  /// Adds `bias`, and then takes the maximum with `floor`, which is 0 for a ReLU.
  void (*to_output)(Points tile, const Pixels& pixels, int64_t channels, const float* bias,
                    float floor) = nullptr;

  From from_output_gradient = nullptr;
  To add_to_input_gradient = nullptr;
  To to_filter_gradient = nullptr;
};

}  // namespace edl::winograd
