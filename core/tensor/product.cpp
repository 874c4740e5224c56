// Chooses how to compute the matrix product a · b, and divides its result among threads.
// `a` is [rows, depth] and `b` is [depth, columns]. `product.rows` and `product.columns` are
// counts, but `a.rows`, `b.columns`, `result_rows` and the like give the memory offset of each row
// or column.
#include "core/tensor/product.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/shape.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/parallel.h"
#include "core/tensor/product_kernels.h"

namespace edl::products {
namespace {

/// This many multiplications take as long as moving one float in a plain loop or a transpose.
constexpr int64_t multiplications_per_float = 16;

/// A way to compute a · b.
struct Route {
  bool transposed = false;  // Computes bᵀ · aᵀ, and transposes the result.
  bool sparse = false;      // Skips the zeros of the left factor: a, or bᵀ if `transposed`.
};

Product transposed(const Product& product) {
  return {.rows = product.columns,
          .depth = product.depth,
          .columns = product.rows,
          .a = product.b.t(),
          .b = product.a.t(),
          .operand_format = product.operand_format};
}

/// Transposing needs evenly spaced rows, in `a` and in the result.
bool can_transpose(const Product& product) {
  return product.a.rows.is_evenly_spaced() && product.result_rows.is_evenly_spaced();
}

/// The sparse kernel takes the depth in tiles of `terms_per_sparse_tile`, and needs that many
/// consecutive floats at a time, along either axis of `a`.
bool can_skip_zeros(const Product& product) {
  return product.operand_format == OperandFormat::floats && product.depth > 0 &&
         (product.a.columns.is_contiguous_in_runs_of(terms_per_sparse_tile) ||
          product.a.rows.is_contiguous_in_runs_of(terms_per_sparse_tile));
}

Route quickest_route(const Product& product) {
  Route best;
  double least_cost = dense_cost(product);
  const auto consider = [&](Route route, double cost) {
    if (cost >= least_cost) return;
    best = route;
    least_cost = cost;
  };
  // In a small product, finding the zeros costs too much of the time that skipping them saves.
  const bool is_large = least_cost >= 512 * 1024;
  if (is_large && product.columns >= 32 && can_skip_zeros(product)) {
    consider({.sparse = true}, sparse_cost(product));
  }
  if (!can_transpose(product)) return best;
  const Product other = transposed(product);
  const auto transpose_cost =
      static_cast<double>(multiplications_per_float * product.rows * product.columns *
                          (product.write == Write::add ? 2 : 1));
  if (product.columns < kernels().lanes)  // A row of the result does not fill one SIMD vector.
    consider({.transposed = true}, dense_cost(other) + transpose_cost);
  if (is_large && other.columns >= 32 && can_skip_zeros(other)) {
    consider({.transposed = true, .sparse = true}, sparse_cost(other) + transpose_cost);
  }
  return best;
}

/// Cuts the result into a grid of rectangular parts, and calls `body` on them in parallel. The grid
/// minimises the cost of the largest part: its area, plus the copying of its slices of a and b.
template <typename Body>
void each_part(const Product& product, int64_t column_unit, const Body& body) {
  constexpr int64_t row_unit = 16;  // A sparse product reads a transposed factor 16 rows at a time.
  const int64_t work_in_floats =
      product.rows * product.columns * (1 + (product.depth / multiplications_per_float));
  const int64_t threads = std::clamp<int64_t>(work_in_floats / 16384, 1, compute_threads());
  if (threads == 1) {
    body(Part{0, product.rows, 0, product.columns});
    return;
  }
  int64_t height = product.rows;
  int64_t width = product.columns;
  for (int64_t across = 1; across <= threads; ++across) {
    const int64_t rows = round_up(ceil_div(product.rows, threads / across), row_unit);
    const int64_t columns = round_up(ceil_div(product.columns, across), column_unit);
    const auto cost = [&](int64_t h, int64_t w) {
      return (std::min(h, product.rows) + 8) * (std::min(w, product.columns) + 8);
    };
    if (cost(rows, columns) >= cost(height, width)) continue;
    height = rows;
    width = columns;
  }
  const int64_t across = ceil_div(product.columns, width);
  parallel_each(ceil_div(product.rows, height) * across, work_in_floats, [&](int64_t index) {
    const int64_t row = index / across * height;
    const int64_t column = index % across * width;
    body(Part{row, std::min(row + height, product.rows), column,
              std::min(column + width, product.columns)});
  });
}

using ComputePart = void (*)(const Product&, const Part&);

/// Computes `part` of the result block by block: bᵀ · aᵀ goes to a buffer, which is then transposed
/// into the result.
void compute_transposed(const Product& product, const Part& part, ComputePart compute_part) {
  constexpr int64_t most_rows = 512;
  constexpr int64_t most_columns = 128;
  alignas(64) std::array<float, (most_rows + 16) * most_columns> buffer;
  const int64_t height = block_length(part.end_row - part.first_row, most_rows, 128);
  const int64_t width = block_length(part.end_column - part.first_column, most_columns, 16);
  const int64_t step = product.result_rows.step();
  for (int64_t row = part.first_row; row < part.end_row; row += height) {
    for (int64_t column = part.first_column; column < part.end_column; column += width) {
      Product block = transposed(product);
      block.rows = std::min(width, part.end_column - column);
      block.columns = std::min(height, part.end_row - row);
      block.a.data += column * block.a.rows.step();
      block.b.data += row * block.b.columns.step();
      block.result = buffer.data();
      block.result_rows = Offsets(height + 16);
      block.write = product.write;
      float* result = product.result + (row * step) + column;
      // `copy_matrix` takes {data, rows, columns, row stride, column stride}, and then the
      // destination and its row stride.
      if (product.write == Write::add) {
        copy_matrix({result, block.rows, block.columns, 1, step}, buffer.data(), height + 16);
      }
      compute_part(block, {0, block.rows, 0, block.columns});
      const Epilogue& epilogue = product.epilogue;
      for (int64_t i = 0; i < block.rows && (epilogue.relu || !epilogue.bias.empty()); ++i) {
        const float bias = epilogue.bias.empty() ? 0 : epilogue.bias[column + i];
        const float floor = relu_floor(epilogue.relu);  // 0, or -infinity without a ReLU.
        float* values = &buffer[i * (height + 16)];
#pragma omp simd
        for (int64_t j = 0; j < block.columns; ++j) values[j] = at_least(values[j] + bias, floor);
      }
      copy_matrix({buffer.data(), block.columns, block.rows, 1, height + 16}, result, step);
    }
  }
}

}  // namespace

// The block length that covers `length` in the fewest equal blocks: a multiple of `unit`, and at
// most `most`.
int64_t block_length(int64_t length, int64_t most, int64_t unit) {
  if (length <= most / unit * unit) return round_up(std::max<int64_t>(1, length), unit);
  return round_up(ceil_div(length, ceil_div(length, most / unit * unit)), unit);
}

void compute(const Product& product, Method method) {
  if (product.rows == 0 || product.columns == 0) return;
  const Route route = method == Method::quickest
                          ? quickest_route(product)
                          : Route{.transposed = method == Method::skip_zeros_of_b,
                                  .sparse = method != Method::dense};
  EDL_ASSERT(!route.transposed || can_transpose(product));
  EDL_ASSERT(!route.sparse || can_skip_zeros(route.transposed ? transposed(product) : product));
  const ComputePart compute_part = route.sparse ? compute_sparse : compute_dense;
  // A part's width is a multiple of this: for the sparse kernel, of its widest tile.
  const int64_t column_unit =
      route.sparse && !route.transposed ? vectors_per_sparse_row * kernels().lanes : 16;
  each_part(product, column_unit, [&](const Part& part) {
    if (route.transposed) {
      compute_transposed(product, part, compute_part);
    } else {
      compute_part(product, part);
    }
  });
}

}  // namespace edl::products
