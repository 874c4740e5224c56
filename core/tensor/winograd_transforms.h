// The three changes of basis of Winograd's F(4×4, 3×3), and their transposes for the backward pass
// (Lavin and Gray's matrices, for the points 0, ±1, ±2 and infinity):
//
//   output = Aᵀ [(G filter Gᵀ) ⊙ (Bᵀ input B)] A
#pragma once

#include <array>
#include <cstdint>

namespace edl::winograd {

inline constexpr int64_t filter_side = 3;
inline constexpr int64_t output_side = 4;
inline constexpr int64_t input_side = 6;
inline constexpr int64_t points = input_side * input_side;

/// The number of channels must be a multiple of `lanes`.
inline constexpr int64_t lanes = 16;

/// A square of pixels, row by row. Each element points to one pixel's channels.
using Pixels = std::array<float*, points>;
using ConstPixels = std::array<const float*, points>;

/// A tile in Winograd's basis: point p's channels are at `first + p * stride`.
struct Points {
  float* first = nullptr;
  int64_t stride = 0;
};

void from_filter(const ConstPixels& filter, Points tile, int64_t channels);
void from_input(const ConstPixels& input, Points tile, int64_t channels);
void to_output(Points tile, const Pixels& output, int64_t channels);

void from_output_gradient(const ConstPixels& output, Points tile, int64_t channels);
void add_to_input_gradient(Points tile, const Pixels& input, int64_t channels);
void to_filter_gradient(Points tile, const Pixels& filter, int64_t channels);

}  // namespace edl::winograd
