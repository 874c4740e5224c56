// Reproducible matrix products. Each output element is one chain of fused multiply-adds, in the
// order of the inner index. SIMD lanes and threads split only the outputs, so they never change a
// result. A chain that ends at -0 gives 0. Kernels skip zero factors only where that changes no
// result, so zero times an infinity or a NaN gives NaN. Only a NaN's bit pattern is unspecified.
#pragma once

#include <cstdint>

#include "core/tensor/scratch.h"

namespace edl {

struct Matrix {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = columns;  // Floats from one row to the next.
  int64_t column_stride = 1;     // Floats from one column to the next.

  [[nodiscard]] Matrix t() const { return {data, columns, rows, column_stride, row_stride}; }
};

/// With `add`, each element's sum starts from the value already in the result, and not from 0.
enum class Write : uint8_t { replace, add };

/// What each 32 bits of an input matrix hold: a float, or the bfloat16 numbers of two consecutive
/// inner indices.
enum class OperandFormat : uint8_t { floats, bfloat16_pairs };

/// What is applied to each element after its sum: a bias, and then a ReLU.
struct Epilogue {
  ConstFloats bias;  // [columns], or empty.
  bool relu = false;
};

/// Writes a · b to the row-major [a.rows, b.columns] floats at `result`. Within a parallel loop it
/// uses the calling thread alone. `terms` is the format of both `a` and `b`.
void multiply(const Matrix& a, const Matrix& b, float* result, const Epilogue& epilogue = {},
              Write write = Write::replace, OperandFormat terms = OperandFormat::floats);

/// Copies `from`, which may be a transpose, to rows that lie `down` floats apart. Uses one thread.
void copy_matrix(const Matrix& from, float* to, int64_t down);

/// The backward pass of an epilogue. `y` is its [rows, columns] output, or empty without a ReLU,
/// and `dy` is the output's gradient, which is zeroed where y ≤ 0. Then `bias_gradient`, unless it
/// is empty, gets the sums of the columns of `dy`.
void epilogue_backward(ConstFloats y, Floats dy, Floats bias_gradient, Scratch& scratch);

}  // namespace edl
