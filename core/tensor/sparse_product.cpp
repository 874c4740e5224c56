// A matrix product a · b that skips the zeros of a. About half of a ReLU's outputs and of their
// gradients are zero, as are dark pixels and most one-hot values. A row of the result adds one row
// of b for each nonzero in that row of a. A tile of b stays in the L1 cache while many rows use it.
// `depth` is the inner dimension. Element (i, j) lies at the offset of row i plus that of column j.
// A tile of b has up to `terms_per_sparse_tile` rows, one for each term of a dot product, and is up
// to `vectors_per_sparse_row` SIMD vectors wide.
#include <algorithm>
#include <array>
#include <bit>

#include "core/base/random.h"
#include "core/base/shape.h"
#include "core/tensor/product.h"
#include "core/tensor/product_kernels.h"

namespace edl::products {
namespace {

constexpr int64_t most_band_rows = 256;
constexpr int64_t most_band_columns = 512;
constexpr int64_t widest_sparse_tile =
    vectors_per_sparse_row * 16;  // An AVX-512 vector has 16 floats.

/// The width of the fewest equal tiles that cover `columns`.
int64_t sparse_width(int64_t columns, const Kernels& simd) {
  return block_length(columns, vectors_per_sparse_row * simd.lanes, simd.lanes);
}

/// Some rows and columns of b, with their offsets.
class BlockWithOffsets {
 public:
  /// Selects `depth` rows of b from row `k` on, and `columns` columns from `column` on.
  void select(const Factor& b, int64_t k, int64_t depth, int64_t column, int64_t columns) {
    const bool consecutive = b.columns.step() == 1;
    b.rows.write_offsets(k, depth, rows_.data());
    b.columns.write_offsets(column, consecutive ? 1 : columns, columns_.data());
    block = {b.data, rows_.data(), columns_.data(), depth, columns, consecutive};
  }

  /// The block's memory as runs of consecutive floats, for a kernel to prefetch.
  [[nodiscard]] PrefetchRanges runs() const {
    if (block.rows == 0) return {};
    if (block.consecutive_columns) {
      return {block.data + columns_[0], rows_.data(), block.rows, block.columns};
    }
    return {block.data + rows_[0], columns_.data(), block.columns, block.rows};
  }

  Block block;

 private:
  std::array<int64_t, terms_per_sparse_tile> rows_;
  std::array<int64_t, widest_sparse_tile> columns_;
};

/// `band` is a rectangle of the result, small enough to stay in the L2 cache.
void compute_band(const Product& product, const Part& band) {
  const Kernels& simd = kernels();
  const int64_t rows = band.end_row - band.first_row;
  const int64_t width = sparse_width(band.end_column - band.first_column, simd);
  std::array<int64_t, most_band_rows> a_rows;
  std::array<int64_t, most_band_rows> result_rows;
  std::array<int64_t, terms_per_sparse_tile> a_columns;
  std::array<uint64_t, most_band_rows> nonzero_masks;
  alignas(64) std::array<float, terms_per_sparse_tile * widest_sparse_tile> packed_b;
  product.a.rows.write_offsets(band.first_row, rows, a_rows.data());
  product.result_rows.write_offsets(band.first_row, rows, result_rows.data());

  BlockWithOffsets b;
  const auto select_b = [&](int64_t k, int64_t column) {
    b.select(product.b, k, std::clamp<int64_t>(product.depth - k, 0, terms_per_sparse_tile), column,
             std::min(width, band.end_column - column));
  };
  select_b(0, band.first_column);
  for (int64_t k = 0; k < product.depth; k += terms_per_sparse_tile) {
    const bool is_last = k + terms_per_sparse_tile >= product.depth;
    Tile tile{.a = {product.a.data, a_rows.data(), a_columns.data(), rows, b.block.rows,
                    product.a.columns.is_contiguous_in_runs_of(terms_per_sparse_tile)},
              .b = packed_b.data(),
              .result_row_offsets = result_rows.data(),
              .relu = is_last && product.epilogue.relu,
              .accumulates = k > 0 || product.write == Write::add};
    product.a.columns.write_offsets(k, tile.a.columns, a_columns.data());
    simd.find_nonzeros(tile.a, nonzero_masks.data());
    for (int64_t column = band.first_column; column < band.end_column; column += width) {
      tile.result = product.result + column;
      tile.columns = b.block.columns;
      if (is_last && !product.epilogue.bias.empty()) tile.bias = &product.epilogue.bias[column];
      const int64_t vectors = ceil_div(tile.columns, simd.lanes);
      simd.copy(b.block, {packed_b.data(), vectors * simd.lanes, simd.panel_columns});
      // Selects the next block of b now, so that the kernel can prefetch it.
      const bool wraps = column + width >= band.end_column;
      select_b(wraps ? k + terms_per_sparse_tile : k, wraps ? band.first_column : column + width);
      simd.sparse[vectors - 1](tile, nonzero_masks.data(), b.runs());
    }
  }
}

/// Estimates from randomly chosen runs of 16 columns, which it reads as consecutive floats. So the
/// columns of `a` must be contiguous in runs of 16, or of a multiple of 16.
double share_of_nonzeros(const Factor& a, int64_t rows, int64_t columns) {
  constexpr int64_t runs = 16;
  const int64_t length = std::min<int64_t>(16, columns);
  int count = 0;
  for (int64_t run = 0; run < runs; ++run) {
    int64_t row = 0;
    int64_t column = 0;
    a.rows.write_offsets(RandomKey().below(run, rows), 1, &row);
    a.columns.write_offsets(RandomKey().below(runs + run, columns / length) * length, 1, &column);
#pragma omp simd reduction(+ : count)
    for (int64_t i = 0; i < length; ++i) count += a.data[row + column + i] != 0 ? 1 : 0;
  }
  return count / static_cast<double>(runs * length);
}

}  // namespace

// Estimates the time of `compute_sparse`, in units of one multiplication of a dense product. The
// constants are fitted to products of 64 to 25,000 rows on a Sapphire Rapids Xeon.
double sparse_cost(const Product& product) {
  const Kernels& simd = kernels();
  const double share = product.a.columns.is_contiguous_in_runs_of(terms_per_sparse_tile)
                           ? share_of_nonzeros(product.a, product.rows, product.depth)
                           : share_of_nonzeros(product.a.t(), product.depth, product.rows);
  // A narrow tile takes as long as a full one, since each multiply-add waits for the one before.
  const int64_t columns = round_up(product.columns, vectors_per_sparse_row * simd.lanes);
  const double copy_cost = product.b.columns.step() == 1 ? 6 : 10;
  const auto rows = static_cast<double>(product.rows);
  const double cost_per_result =
      (1.25 * share * static_cast<double>(product.depth)) +
      ((0.15 + (copy_cost / std::min<double>(rows, most_band_rows))) *
       static_cast<double>(round_up(product.depth, terms_per_sparse_tile)));
  return rows * static_cast<double>(columns) * cost_per_result;
}

void compute_sparse(const Product& product, const Part& part) {
  const int64_t height = block_length(part.end_row - part.first_row, most_band_rows, /*unit=*/16);
  const int64_t width =
      block_length(part.end_column - part.first_column, most_band_columns, widest_sparse_tile);
  for (int64_t row = part.first_row; row < part.end_row; row += height) {
    for (int64_t column = part.first_column; column < part.end_column; column += width) {
      compute_band(product, {row, std::min(row + height, part.end_row), column,
                             std::min(column + width, part.end_column)});
    }
  }
}

}  // namespace edl::products
