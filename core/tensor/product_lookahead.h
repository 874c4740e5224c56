// Lists the cache lines of the operand blocks that a dense matrix product will pack next. Each tile
// of the product prefetches a few of the lines while it multiplies, so that the packing does not
// wait for memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/shape.h"
#include "core/tensor/product.h"
#include "core/tensor/product_kernels.h"

namespace edl::products {

class Lookahead {
 public:
  static constexpr int64_t longest_side = 512;  // The most rows or columns that a block may have.

  void clear() { line_count_ = assigned_lines_ = 0; }

  /// Lists as many of a block's cache lines as fit. Skips an operand (`factor`) whose floats are
  /// contiguous along neither axis.
  void add(const Factor& factor, const Part& block) {
    if (factor.columns.is_contiguous_in_runs_of(line_floats)) {
      add_rows(factor, block);
    } else if (factor.rows.is_contiguous_in_runs_of(line_floats)) {
      const Factor transposed = factor.t();
      add_rows(transposed, {block.first_column, block.end_column, block.first_row, block.end_row});
    }
  }

  /// Divides the listed cache lines among `tiles` tiles, which prefetch them in pairs.
  void share_among(int64_t tiles) {
    lines_per_tile_ = line_count_ == 0 ? 0 : 2 * ceil_div(line_count_, 2 * tiles);
  }

  /// Gives `tile` the next share of the lines.
  void assign(Tile& tile) {
    tile.prefetch_lines = lines_.data() + assigned_lines_;
    // A tile prefetches at most one line per column of its left operand `a`.
    tile.prefetch_line_count =
        std::min({lines_per_tile_, line_count_ - assigned_lines_, tile.a.columns});
    assigned_lines_ += tile.prefetch_line_count;
  }

 private:
  static constexpr int64_t line_floats = 16;  // Per cache line.

  void add_rows(const Factor& factor, const Part& block) {
    const int64_t width = ceil_div(block.end_column - block.first_column, line_floats);
    if (width <= 0) return;
    const int64_t height =
        std::min(block.end_row - block.first_row, (std::ssize(lines_) - line_count_) / width);
    std::array<int64_t, longest_side> rows;
    std::array<int64_t, longest_side / line_floats> columns;
    // Element (i, j) of the block is at `factor.data` plus row i's offset plus column j's.
    factor.rows.write_offsets(block.first_row, height, rows.data());
    for (int64_t j = 0; j < width; ++j) {
      factor.columns.write_offsets(block.first_column + (j * line_floats), 1, &columns[j]);
    }
    for (int64_t i = 0; i < height; ++i, line_count_ += width) {
      const float* row = factor.data + rows[i];
      const float** lines = &lines_[line_count_];
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) lines[j] = row + columns[j];
    }
  }

  std::array<const float*, 10240> lines_;
  int64_t line_count_ = 0;
  int64_t assigned_lines_ = 0;
  int64_t lines_per_tile_ = 0;
};

}  // namespace edl::products
