// oneDNN's plain product matches or beats its inner-product and convolution primitives at our
// sizes, and needs no CPU-specific layout. So every dense product uses it.
#include "core/tensor/matrix.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include <oneapi/dnnl/dnnl.h>

#include "core/base/error.h"

namespace edl {
namespace {

constexpr int64_t square = 8;

/// Transposes an 8×8 block by interleaving single values, then pairs, then halves.
void transpose_square(Rows<const float> from, Rows<float> to) {
  using Vector = float __attribute__((vector_size(square * sizeof(float))));
  std::array<Vector, square> v;
#pragma GCC unroll 8
  for (int64_t i = 0; i < square; ++i) std::memcpy(&v[i], from[i], sizeof(Vector));
  std::array<Vector, square> w;
#pragma GCC unroll 4
  for (size_t i = 0; i < square; i += 2) {
    w[i] = __builtin_shufflevector(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    w[i + 1] = __builtin_shufflevector(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < square; i += 2) {
    const size_t upper = (i / 4 * 4) + (i % 4 / 2);
    v[i] = __builtin_shufflevector(w[upper], w[upper + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    v[i + 1] = __builtin_shufflevector(w[upper], w[upper + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < square / 2; ++i) {
    const Vector left = __builtin_shufflevector(v[i], v[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    const Vector right = __builtin_shufflevector(v[i], v[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    std::memcpy(to[i], &left, sizeof(Vector));
    std::memcpy(to[i + 4], &right, sizeof(Vector));
  }
}

}  // namespace

void multiply(const Matrix& a, const Matrix& b, float* result, Write write) {
  EDL_ASSERT(a.columns == b.rows);
  const auto letter = [](const Matrix& m) { return m.transposed ? 'T' : 'N'; };
  const auto stride = [](const Matrix& m) { return m.transposed ? m.rows : m.columns; };
  const dnnl_status_t status =
      dnnl_sgemm(letter(a), letter(b), a.rows, b.columns, a.columns, 1, a.data, stride(a), b.data,
                 stride(b), write == Write::add ? 1 : 0, result, b.columns);
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  EDL_ASSERT(status == dnnl_success);
}

void transpose(Rows<const float> from, int64_t rows, int64_t columns, Rows<float> to) {
  for (int64_t row = 0; row < rows; row += square) {
    for (int64_t column = 0; column < columns; column += square) {
      const Rows<const float> source{from[row] + column, from.stride};
      const Rows<float> target{to[column] + row, to.stride};
      if (row + square <= rows && column + square <= columns) {
        transpose_square(source, target);
        continue;
      }
      for (int64_t i = 0; i < std::min(square, rows - row); ++i) {
        for (int64_t j = 0; j < std::min(square, columns - column); ++j)
          target[j][i] = source[i][j];
      }
    }
  }
}

}  // namespace edl
