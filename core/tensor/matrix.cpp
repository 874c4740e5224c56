// Matrix products and copies. Strides are in floats. An epilogue is the optional bias and ReLU that
// are applied to a product's result, and `write` says whether that replaces or adds to `result`.
#include "core/tensor/matrix.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/product.h"
#include "core/tensor/product_kernels.h"

namespace edl {

products::Product products::product_of(const Matrix& a, const Matrix& b, float* result,
                                       const Epilogue& epilogue, Write write) {
  EDL_ASSERT(a.columns == b.rows);
  EDL_ASSERT(epilogue.bias.empty() || std::ssize(epilogue.bias) == b.columns);
  // `Offsets(stride)` maps an index to index · stride.
  const auto factor = [](const Matrix& m) {
    return Factor{m.data, Offsets(m.row_stride), Offsets(m.columns == 1 ? 1 : m.column_stride)};
  };
  return {a.rows, a.columns,          b.columns, factor(a), factor(b),
          result, Offsets(b.columns), epilogue,  write};
}

// `terms` is the format of `a` and `b`: each 32 bits hold a float or two bfloat16 numbers.
void multiply(const Matrix& a, const Matrix& b, float* result, const Epilogue& epilogue,
              Write write, OperandFormat terms) {
  products::Product product = products::product_of(a, b, result, epilogue, write);
  product.operand_format = terms;
  products::compute(product);
}

// `down` is the distance from one row of `to` down to the next.
void copy_matrix(const Matrix& from, float* to, int64_t down) {
  constexpr int64_t block_side = 128;
  const products::Kernels& kernels = products::kernels();
  std::array<int64_t, block_side> row_offsets;
  std::array<int64_t, block_side> column_offsets;
  for (int64_t row = 0; row < from.rows; row += block_side) {
    for (int64_t column = 0; column < from.columns; column += block_side) {
      const products::Block block{from.data,
                                  row_offsets.data(),
                                  column_offsets.data(),
                                  std::min(block_side, from.rows - row),
                                  std::min(block_side, from.columns - column),
                                  /*consecutive_columns=*/from.column_stride == 1};
      products::Offsets(from.row_stride).write_offsets(row, block.rows, row_offsets.data());
      products::Offsets(from.column_stride)
          .write_offsets(column, block.columns, column_offsets.data());
      // The kernel writes strips of `panel_columns` columns. Side by side, they form plain rows.
      kernels.copy(block, {to + (row * down) + column, down, kernels.panel_columns,
                           /*rows_padded_to_vectors=*/false});
    }
  }
}

// `y` is the ReLU's output, or is empty if there is no ReLU. `dy` is updated in place.
void epilogue_backward(ConstFloats y, Floats dy, Floats bias_gradient, Scratch& scratch) {
  if (bias_gradient.empty()) {
    if (y.empty()) return;
    map_floats(
        dy, [](float output, float gradient) { return relu_gradient(output, gradient); }, y, dy);
    return;
  }
  fill_zeros(bias_gradient);
  if (dy.empty()) return;
  const int64_t width = std::ssize(bias_gradient);
  sum_over_rows(std::ssize(dy) / width, bias_gradient, scratch,
                [y, dy, width](int64_t begin, int64_t end, float* sums) {
                  for (int64_t row = begin; row < end; ++row) {
                    float* gradients = &dy[row * width];
                    if (y.empty()) {
#pragma omp simd
                      for (int64_t i = 0; i < width; ++i) sums[i] += gradients[i];
                      continue;
                    }
                    const float* outputs = &y[row * width];
#pragma omp simd
                    for (int64_t i = 0; i < width; ++i) {
                      gradients[i] = relu_gradient(outputs[i], gradients[i]);
                      sums[i] += gradients[i];
                    }
                  }
                });
}

}  // namespace edl
