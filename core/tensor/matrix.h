// core/tensor: kernels for products, convolutions and elementwise functions. They work on floats
// that the caller owns. Only this folder names oneDNN.
#pragma once

#include <cstdint>

namespace edl {

/// A view of a row-major matrix without gaps, or of its transpose.
struct Matrix {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  bool transposed = false;

  [[nodiscard]] Matrix t() const { return {data, columns, rows, !transposed}; }
};

enum class Write : uint8_t { replace, add };

/// Writes a · b to the [a.rows, b.columns] floats at `result`.
void multiply(const Matrix& a, const Matrix& b, float* result, Write write = Write::replace);

/// Rows that lie `stride` floats apart.
template <typename Float>
struct Rows {
  Float* first = nullptr;
  int64_t stride = 0;

  Float* operator[](int64_t row) const { return first + (row * stride); }
};

/// [rows, columns] -> [columns, rows]
void transpose(Rows<const float> from, int64_t rows, int64_t columns, Rows<float> to);
inline void transpose(const float* from, int64_t rows, int64_t columns, float* to) {
  transpose({from, columns}, rows, columns, {to, rows});
}

}  // namespace edl
