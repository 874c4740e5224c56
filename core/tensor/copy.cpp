// Copies, type conversions and selection for tensors with any strides. A kernel works on a "plane",
// a 2-D slice of all the tensors of a call: `views[0]` is the output, and the others are inputs.
// `map_elements<formula, Result, Operands...>` applies a formula to a plane one element at a time.
// `map_lanes<formula, Operands...>` does so in SIMD vectors, and gives floats. Booleans are stored
// as floats. `cost`, the time per element (1 for a copy), decides whether to use threads.
#include "core/tensor/bfloat16.h"
#include "core/tensor/plane_kernels.h"
#include "core/tensor/strided.h"

namespace edl {
namespace {

namespace formulas {

constexpr auto unchanged = [](auto x) { return x; };
constexpr auto is_nonzero = [](auto x) { return x != 0 ? 1.0F : 0.0F; };
constexpr auto to_float = [](int64_t x) { return static_cast<float>(x); };
constexpr auto to_integer = [](float x) -> int64_t {
  if (x >= 0x1p63F) return std::numeric_limits<int64_t>::max();
  if (x < -0x1p63F) return std::numeric_limits<int64_t>::min();
  return nan_lanes(x) ? 0 : static_cast<int64_t>(x);  // NaN becomes 0.
};
constexpr auto choose = [](auto condition, auto a, auto b) { return condition != 0 ? a : b; };

}  // namespace formulas

/// to[i * to_stride + j] = from[j * from_stride + i], for i and j below 4. HalfLanes is a SIMD
/// vector of 4 floats.
void transpose_square(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const auto low = [](HalfLanes a, HalfLanes b) {
    return __builtin_shufflevector(a, b, 0, 4, 1, 5);
  };
  const auto high = [](HalfLanes a, HalfLanes b) {
    return __builtin_shufflevector(a, b, 2, 6, 3, 7);
  };
  const auto a = load_as<HalfLanes>(from);
  const auto b = load_as<HalfLanes>(from + from_stride);
  const auto c = load_as<HalfLanes>(from + (2 * from_stride));
  const auto d = load_as<HalfLanes>(from + (3 * from_stride));
  store_at(to, low(low(a, c), low(b, d)));
  store_at(to + to_stride, high(low(a, c), low(b, d)));
  store_at(to + (2 * to_stride), low(high(a, c), high(b, d)));
  store_at(to + (3 * to_stride), high(high(a, c), high(b, d)));
}

/// Copies a plane of at least 4 × 4 from a column-major source to a row-major output. It works in
/// tiles, to use each cache line fully. An axis's last 4 × 4 square may overlap the one before.
void transpose_plane(const Plane& plane) {
  constexpr int64_t tile = 32;
  const int64_t rows = plane.rows;
  const int64_t columns = plane.columns;
  auto* to = plane.views[0].row<float>(0);
  const auto* from = plane.views[1].row<float>(0);
  const int64_t to_stride = plane.views[0].row_stride;
  const int64_t from_stride = plane.views[1].column_stride;
  for (int64_t top = 0; top < rows; top += tile) {
    for (int64_t left = 0; left < columns; left += tile) {
      for (int64_t i = top; i < std::min(top + tile, rows); i += 4) {
        const int64_t row = std::min(i, rows - 4);
        for (int64_t j = left; j < std::min(left + tile, columns); j += 4) {
          const int64_t column = std::min(j, columns - 4);
          transpose_square(from + (column * from_stride) + row, from_stride,
                           to + (row * to_stride) + column, to_stride);
        }
      }
    }
  }
}

void copy_float_plane(const Plane& plane) {
  constexpr int64_t long_row = 256;  // From this many columns on, memmove beats a plain loop.
  const PlaneView& to = plane.views[0];
  const PlaneView& from = plane.views[1];
  if (to.column_stride == 1 && from.column_stride == 1 && plane.columns >= long_row) {
    for (int64_t row = 0; row < plane.rows; ++row) {
      std::memmove(to.row<float>(row), from.row<float>(row), plane.columns * sizeof(float));
    }
  } else if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride > 1 &&
             std::min(plane.rows, plane.columns) >= 4) {
    transpose_plane(plane);
  } else {
    map_lanes<formulas::unchanged, float>(plane);
  }
}

void round_plane_to_bfloat16(const Plane& plane) {
  const PlaneView& to = plane.views[0];
  const PlaneView& from = plane.views[1];
  if (to.column_stride != 1 || from.column_stride != 1) {
    map_elements<bfloat16_bits, uint16_t, float>(plane);
    return;
  }
  for (int64_t row = 0; row < plane.rows; ++row) {
    round_to_bfloat16(ConstFloats(from.row<float>(row), plane.columns), to.row<uint16_t>(row));
  }
}

void copy_bfloat16_plane(const Plane& plane) {
  const PlaneView& to = plane.views[0];
  const PlaneView& from = plane.views[1];
  if (to.column_stride != 1 || from.column_stride != 1) {
    map_elements<formulas::unchanged, uint16_t, uint16_t>(plane);
    return;
  }
  for (int64_t row = 0; row < plane.rows; ++row) {
    std::copy_n(from.row<uint16_t>(row), plane.columns, to.row<uint16_t>(row));
  }
}

PlaneKernel copy_kernel(ElementType from, ElementType to) {
  if (to == ElementType::bfloat16) {
    return from == to ? copy_bfloat16_plane : round_plane_to_bfloat16;
  }
  if (from == ElementType::int64) {
    if (to == ElementType::int64) return map_elements<formulas::unchanged, int64_t, int64_t>;
    if (to == ElementType::boolean) return map_elements<formulas::is_nonzero, float, int64_t>;
    return map_elements<formulas::to_float, float, int64_t>;
  }
  if (to == ElementType::int64) return map_elements<formulas::to_integer, int64_t, float>;
  if (to == ElementType::boolean && from != to) return map_lanes<formulas::is_nonzero, float>;
  return copy_float_plane;
}

}  // namespace

void copy_tensor(const Tensor& from, const Tensor& to) {
  for_each_plane({&to, &from}, /*cost=*/1, copy_kernel(from.type, to.type));
}

void select_where(const Tensor& condition, const Tensor& a, const Tensor& b, const Tensor& result) {
  PlaneKernel kernel = map_lanes<formulas::choose, float, float, float>;
  if (result.type == ElementType::int64) {
    kernel = map_elements<formulas::choose, int64_t, float, int64_t, int64_t>;
  }
  for_each_plane({&result, &condition, &a, &b}, /*cost=*/1, kernel);
}

}  // namespace edl
