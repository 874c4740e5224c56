// Matrix products. Each element of a product is one chain of fused multiply-adds in the order of k,
// so vector lanes and threads divide only the outputs. A chain that ends at -0 gives 0. Skipping
// zeros changes no result either: beside an infinity or a NaN they are multiplied like any number.
// Only which of the many NaNs comes out is left open.
#pragma once

#include <cstdint>

#include "core/tensor/scratch.h"

namespace edl {

struct Matrix {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t down = columns;  // Floats from one row to the next.
  int64_t across = 1;      // Floats from one column to the next.

  [[nodiscard]] Matrix t() const { return {data, columns, rows, across, down}; }
};

/// With `add`, an element's chain starts from the value that the result holds.
enum class Write : uint8_t { replace, add };

/// What each 32 bits of a factor hold. core/tensor/bfloat16.h describes the pairs.
enum class Terms : uint8_t { floats, bfloat16_pairs };

/// What follows the chain of each element.
struct Epilogue {
  ConstFloats bias;  // [columns], or empty.
  bool relu = false;
};

/// Writes a · b to the row-major [a.rows, b.columns] floats at `result`. Within a parallel loop it
/// uses the calling thread alone.
void multiply(const Matrix& a, const Matrix& b, float* result, const Epilogue& epilogue = {},
              Write write = Write::replace, Terms terms = Terms::floats);

/// Copies `from`, which may be a transpose, to rows that lie `down` floats apart. Uses one thread.
void copy_matrix(const Matrix& from, float* to, int64_t down);

/// The backward pass of an epilogue, on [rows, columns]. If `y` is not empty, `dy` is zeroed where
/// y ≤ 0. Then `bias_gradient`, unless it is empty, gets the sums of the columns of `dy`.
void epilogue_backward(ConstFloats y, Floats dy, Floats bias_gradient, Scratch& scratch);

}  // namespace edl
