// Computes the dense matrix product a · b. A block of b is packed into panels (strips of columns)
// that stay in L2, and each tile of rows of a is multiplied by every panel. Each result is a sum
// with one term for each value of the inner index k. A Part is a rectangle of a matrix, a `step` is
// a stride in floats, and a cache line holds 16 floats.
#include <algorithm>
#include <array>
#include <bit>

#include "core/base/shape.h"
#include "core/tensor/product.h"
#include "core/tensor/product_kernels.h"
#include "core/tensor/product_lookahead.h"

namespace edl::products {
namespace {

// A depth is a number of terms. `most_copied_depth` limits a block of a that is copied.
constexpr int64_t most_block_rows = 240;
constexpr int64_t most_block_columns = 256;
constexpr int64_t most_block_depth = Lookahead::longest_side;
constexpr int64_t most_copied_depth = 256;
constexpr int64_t most_packed_floats = 96 * int64_t{1024};

/// Whether to read b without packing it, because `rows` rows of a are too few to repay the copy.
/// Packing pays sooner if b is unaligned, since a load that straddles cache lines is slow, or if
/// b's rows lie far apart, since they then crowd into a few cache sets.
bool reads_b_in_place(const Factor& b, int64_t rows) {
  if (b.columns.step() != 1 || !b.rows.is_evenly_spaced()) return false;
  const bool aligned = reinterpret_cast<uintptr_t>(b.data) % 64 == 0 && b.rows.step() % 16 == 0;
  return rows <= 32 || (aligned && b.rows.step() <= (rows <= 64 ? 1024 : 256));
}

/// Computes one rectangle of the result, block by block. The object takes about 0.7 MB, and lives
/// on the stack so that a product allocates nothing on any thread.
class DenseBlocks {
 public:
  DenseBlocks(const Product& product, const Part& part)
      : product_(product),
        part_(part),
        b_in_place_(reads_b_in_place(product.b, part.end_row - part.first_row)),
        copies_a_(product.a.rows.is_contiguous_in_runs_of(16) && product.a.columns.step() >= 256),
        height_(block_length(part.end_row - part.first_row, most_block_rows, /*unit=*/48)),
        width_(block_length(part.end_column - part.first_column, most_block_columns,
                            kernels_.panel_columns)),
        depth_(block_length(
            product.depth,
            std::min(copies_a_ ? most_copied_depth : most_block_depth, most_packed_floats / width_),
            /*unit=*/16)) {}

  void run() {
    for (b_ = block_at(0, part_.first_column); columns() > 0; b_ = next_block()) {
      pack_b();
      product_.a.columns.write_offsets(b_.first_row, terms(), term_offsets_.data());
      for (int64_t row = part_.first_row; row < part_.end_row; row += height_) {
        const int64_t rows = std::min(height_, part_.end_row - row);
        product_.a.rows.write_offsets(row, rows + most_tile_rows, a_rows_.data());
        product_.result_rows.write_offsets(row, rows + most_tile_rows, result_rows_.data());
        const Block a{product_.a.data, a_rows_.data(), term_offsets_.data(), rows, terms()};
        look_ahead(row + rows);
        run_tiles(copies_a_ ? copy_of(a) : a);
      }
    }
  }

 private:
  [[nodiscard]] int64_t terms() const { return b_.end_row - b_.first_row; }
  [[nodiscard]] int64_t columns() const { return b_.end_column - b_.first_column; }
  [[nodiscard]] bool has_last_term() const { return b_.end_row == product_.depth; }

  [[nodiscard]] Part block_at(int64_t k, int64_t column) const {
    return {k, std::min(k + depth_, product_.depth), column,
            std::min(column + width_, part_.end_column)};
  }
  /// The block of b after `b_`. After the last block, it has no columns.
  [[nodiscard]] Part next_block() const {
    return has_last_term() ? block_at(0, b_.end_column) : block_at(b_.end_row, b_.first_column);
  }

  /// Lists the cache lines to prefetch while the rows of a that end at `row` are multiplied: those
  /// of a's next rows if a is copied, and after a's last rows, those of the next block of b.
  void look_ahead(int64_t row) {
    lookahead_.clear();
    const bool keeps_b = row < part_.end_row;
    const Part b = keeps_b ? b_ : next_block();
    // With few rows, listing the cache lines to prefetch takes longer than the product.
    if (b.first_column == b.end_column || part_.end_row - part_.first_row < most_tile_rows) return;
    if (!keeps_b) row = part_.first_row;
    if (copies_a_) {
      lookahead_.add(product_.a,
                     {row, std::min(row + height_, part_.end_row), b.first_row, b.end_row});
    }
    if (!keeps_b) lookahead_.add(product_.b, b);
  }

  /// Packs the block `b_` into panels. Even if b is read in place, its last panel is packed when
  /// that panel's width is not a whole number of SIMD vectors.
  void pack_b() {
    const int64_t panel = kernels_.panel_columns;
    const int64_t whole = columns() % kernels_.lanes == 0 ? columns() : columns() / panel * panel;
    columns_in_place_ = b_in_place_ ? whole : 0;
    const int64_t count = columns() - columns_in_place_;
    if (count == 0) return;
    const Factor& b = product_.b;
    const bool consecutive = b.columns.step() == 1;
    std::array<int64_t, most_block_columns> offsets;
    b.columns.write_offsets(b_.first_column + columns_in_place_, consecutive ? 1 : count,
                            offsets.data());
    b.rows.write_offsets(b_.first_row, terms(), term_offsets_.data());
    panel_step_ = std::min(panel, round_up(count, kernels_.lanes));
    kernels_.copy({b.data, term_offsets_.data(), offsets.data(), terms(), count, consecutive},
                  {panels_.data(), panel_step_, panel_floats()});
  }

  /// An extra cache line puts the same row of different panels in different cache sets.
  [[nodiscard]] int64_t panel_floats() const { return (terms() * panel_step_) + 16; }

  /// Copies a block of a transposed `a`, whose columns lie far apart in memory. In the copy they
  /// are an odd number of cache lines apart, which spreads them over the cache sets.
  Block copy_of(const Block& a) {
    const int64_t step = round_up(a.rows, 16) | 16;
    for (int64_t row = 0, end = 0; row < a.rows; row = end) {
      while (end < a.rows && a.row_offsets[end] - a.row_offsets[row] == end - row) ++end;
      kernels_.copy({a.data, a.column_offsets, a.row_offsets + row, a.columns, end - row,
                     /*consecutive_columns=*/true},
                    {&copied_a_[row], step, kernels_.panel_columns, /*padded=*/false});
    }
    // `Offsets(step)` is an axis whose elements lie `step` apart.
    Offsets(1).write_offsets(0, a.rows + most_tile_rows, a_rows_.data());
    Offsets(step).write_offsets(0, a.columns, copied_term_offsets_.data());
    return {copied_a_.data(), a_rows_.data(), copied_term_offsets_.data(), a.rows, a.columns};
  }

  void run_tiles(const Block& a) {
    // A tile's sums must fit in the registers, so a tile as wide as a panel has fewer rows.
    const bool is_panel_wide = columns() > kernels_.panel_columns - kernels_.lanes;
    const int64_t tiles = ceil_div(a.rows, is_panel_wide ? full_tile_rows : most_tile_rows);
    const int64_t short_rows = a.rows / tiles;
    const int64_t tall_tiles = a.rows % tiles;
    // Each kernel call, for one tile and one panel, prefetches a share of the listed cache lines.
    lookahead_.share_among(tiles * ceil_div(columns(), kernels_.panel_columns));
    Tile tile{.a = a,
              .result_row_offsets = result_rows_.data(),
              .relu = has_last_term() && product_.epilogue.relu,
              .accumulates = b_.first_row > 0 || product_.write == Write::add};
    for (int64_t index = 0; index < tiles; ++index) {
      tile.a.rows = short_rows + (index < tall_tiles ? 1 : 0);
      run_panels(tile);
      tile.a.row_offsets += tile.a.rows;
      tile.result_row_offsets += tile.a.rows;
    }
  }

  void run_panels(Tile& tile) {
    const bool has_bias = has_last_term() && !product_.epilogue.bias.empty();
    const int lane_bits = std::countr_zero(static_cast<uint64_t>(kernels_.lanes));
    const float* copied = panels_.data();
    for (int64_t j = 0; j < columns(); j += kernels_.panel_columns) {
      const int64_t column = b_.first_column + j;
      if (j < columns_in_place_) {
        tile.b_step = product_.b.rows.step();
        tile.b = product_.b.data + (b_.first_row * tile.b_step) + column;
      } else {
        tile.b_step = panel_step_;
        tile.b = copied;
        copied += panel_floats();
      }
      if (has_bias) tile.bias = &product_.epilogue.bias[column];
      tile.result = product_.result + column;
      tile.columns = std::min(kernels_.panel_columns, columns() - j);
      lookahead_.assign(tile);
      // The kernel prefetches only while it adds its first `prefetching_terms` terms. For the first
      // panel that is all terms, to cover a's next rows. For the others it is just enough to cover
      // the listed cache lines, at one a term, and the next tile's result, at one every two terms.
      const int64_t for_result = 2 * tile.a.rows * ceil_div(tile.columns, 16);
      tile.prefetching_terms = j == 0 ? terms() : std::max(for_result, tile.prefetch_line_count);
      tile_kernels_[(tile.columns - 1) >> lane_bits][tile.a.rows - 1](tile);
    }
  }

  const Kernels& kernels_ = kernels();
  const Product& product_;
  const Kernels::DenseTable& tile_kernels_ =
      product_.operand_format == OperandFormat::floats ? kernels_.dense : bfloat16_pair_kernels();
  Part part_;
  bool b_in_place_;
  bool copies_a_;
  int64_t height_;  // A full block's rows of a, columns of b, and terms.
  int64_t width_;
  int64_t depth_;

  Part b_;  // The current block of b.
  int64_t columns_in_place_ = 0;
  int64_t panel_step_ = 0;

  Lookahead lookahead_;
  // Offsets in floats: of each term in a, b or a's copy, and of each row of a and of the result.
  std::array<int64_t, most_block_depth> term_offsets_;
  std::array<int64_t, most_copied_depth> copied_term_offsets_;
  std::array<int64_t, most_block_rows + most_tile_rows> a_rows_;
  std::array<int64_t, most_block_rows + most_tile_rows> result_rows_;
  alignas(64) std::array<float, most_block_rows * most_copied_depth> copied_a_;
  alignas(64) std::array<float, most_packed_floats + most_block_columns> panels_;
};

}  // namespace

double dense_cost(const Product& product) {
  // Packing b costs about as much as this many more rows of a.
  const int64_t packing = product.b.columns.step() == 1 ? 4 : 8;
  const int64_t rows = product.rows + (reads_b_in_place(product.b, product.rows) ? 1 : packing);
  return static_cast<double>(rows * round_up(product.columns, kernels().lanes)) *
         static_cast<double>(product.depth);
}

void compute_dense(const Product& product, const Part& part) { DenseBlocks(product, part).run(); }

}  // namespace edl::products
