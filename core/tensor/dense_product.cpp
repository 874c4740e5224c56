// A block of b is copied into panels that stay in the L2 cache. Each tile of rows of a then meets
// every panel, with its share of the result in registers.
#include <algorithm>
#include <array>

#include "core/base/shape.h"
#include "core/tensor/product.h"
#include "core/tensor/product_kernels.h"

namespace edl::products {
namespace {

constexpr int64_t most_block_columns = 512;
constexpr int64_t most_block_depth = 512;
constexpr int64_t most_block_rows = 240;
constexpr int64_t panels_floats = 128 * int64_t{1024};

/// Whether copying b would take longer than it saves.
bool reads_b_in_place(const Product& product, int64_t rows) {
  const Factor& b = product.b;
  if (b.columns.step() != 1 || !b.rows.is_even()) return false;
  const bool aligned = (reinterpret_cast<uintptr_t>(b.data) % 64 == 0) && b.rows.step() % 16 == 0;
  return rows <= 16 || (aligned && b.rows.step() <= (rows <= 64 ? 256 : 64));
}

class DenseBlocks {
 public:
  // NOLINTNEXTLINE(*-member-init): the buffers are written before they are read.
  DenseBlocks(const Product& product, const Part& part)
      : product_(product),
        part_(part),
        in_place_(reads_b_in_place(product, part.end_row - part.first_row)) {}

  void run() {
    const int64_t width = block_length(part_.end_column - part_.first_column, most_block_columns,
                                       kernels_.panel_columns);
    copies_a_ =
        product_.a.rows.has_runs_of(16) && product_.a.columns.step() >= 128 && !product_.depthwise;
    const int64_t most_depth = std::min(copies_a_ ? 256 : most_block_depth, panels_floats / width);
    const int64_t depth = block_length(product_.depth, most_depth, 16);
    for (column_ = part_.first_column; column_ < part_.end_column; column_ += width) {
      columns_ = std::min(width, part_.end_column - column_);
      k_ = 0;
      do {  // Even a product without terms writes its result.
        depth_ = std::min(depth, product_.depth - k_);
        run_block();
        k_ += depth;
      } while (k_ < product_.depth);
    }
  }

 private:
  void run_block() {
    copy_b();
    product_.a.columns.list(k_, depth_, terms_.data());
    const int64_t height = block_length(part_.end_row - part_.first_row, most_block_rows, 48);
    for (int64_t row = part_.first_row; row < part_.end_row; row += height) {
      const int64_t rows = std::min(height, part_.end_row - row);
      product_.a.rows.list(row, rows + most_tile_rows, a_rows_.data());
      product_.result_rows.list(row, rows, result_rows_.data());
      const Block a{product_.a.data, a_rows_.data(), terms_.data(), rows, depth_};
      run_tiles(copies_a_ ? copy_of(a) : a);
    }
  }

  /// Columns that end within a vector are copied even if the others are read in place.
  void copy_b() {
    const int64_t panel = kernels_.panel_columns;
    const int64_t whole = columns_ % kernels_.lanes == 0 ? columns_ : columns_ / panel * panel;
    columns_in_place_ = in_place_ ? whole : 0;
    const int64_t count = columns_ - columns_in_place_;
    if (count == 0) return;
    const Factor& b = product_.b;
    const bool consecutive = b.columns.step() == 1;
    std::array<int64_t, most_block_columns> columns;  // NOLINT(*-member-init)
    b.columns.list(column_ + columns_in_place_, consecutive ? 1 : count, columns.data());
    b.rows.list(k_, depth_, terms_.data());
    panel_step_ = std::min(panel, round_up(count, kernels_.lanes));
    kernels_.copy({b.data, terms_.data(), columns.data(), depth_, count, consecutive},
                  {panels_.data(), panel_step_, panel_floats()});
  }

  /// An extra cache line puts the same row of different panels in different cache sets.
  [[nodiscard]] int64_t panel_floats() const { return (depth_ * panel_step_) + 16; }

  /// The terms of a transposed a lie far apart, and often in only a few cache sets.
  Block copy_of(const Block& a) {
    const int64_t step = round_up(a.rows, 16) | 16;
    if (product_.a.rows.is_even()) {
      kernels_.copy({a.data, a.column_offsets, a.row_offsets, a.columns, a.rows, true},
                    {copied_a_.data(), step, kernels_.panel_columns});
    } else {
      for (int64_t row = 0; row < a.rows;) {
        int64_t end = row + 1;
        while (end < a.rows && a.row_offsets[end] == a.row_offsets[end - 1] + 1) ++end;
        kernels_.copy({a.data, a.column_offsets, a.row_offsets + row, a.columns, end - row, true},
                      {&copied_a_[row], step, kernels_.panel_columns, false});
        row = end;
      }
    }
    Offsets(1).list(0, a.rows + most_tile_rows, a_rows_.data());
    Offsets(step).list(0, depth_, copied_terms_.data());
    return {copied_a_.data(), a_rows_.data(), copied_terms_.data(), a.rows, a.columns};
  }

  void run_tiles(const Block& a) const {
    const int64_t panel = kernels_.panel_columns;
    const bool is_last = k_ + depth_ == product_.depth;
    const float* bias =
        is_last && !product_.epilogue.bias.empty() ? &product_.epilogue.bias[column_] : nullptr;
    const Kernels::DenseTable& table = product_.depthwise ? kernels_.depthwise : kernels_.dense;
    const int64_t b_step = product_.b.rows.step();
    const int64_t last_vectors = ceil_div(((columns_ - 1) % panel) + 1, kernels_.lanes);
    const int64_t panel_vectors = panel / kernels_.lanes;
    const bool is_full = columns_ > panel - kernels_.lanes;
    const int64_t tiles = ceil_div(a.rows, is_full ? full_tile_rows : most_tile_rows);
    const int64_t short_rows = a.rows / tiles;
    const int64_t tall_tiles = a.rows % tiles;
    Tile tile{.a = a,
              .result_rows = result_rows_.data(),
              .relu = is_last && product_.epilogue.relu,
              .add = k_ > 0 || product_.write == Write::add};
    for (int64_t index = 0; index < tiles; ++index) {
      const int64_t rows = short_rows + (index < tall_tiles ? 1 : 0);
      const float* copied = panels_.data();
      for (int64_t j = 0; j < columns_; j += panel) {
        if (j < columns_in_place_) {
          tile.b = product_.b.data + (k_ * b_step) + column_ + j;
          tile.b_step = b_step;
        } else {
          tile.b = copied;
          tile.b_step = panel_step_;
          copied += panel_floats();
        }
        if (product_.depthwise) tile.a.data = a.data + column_ + j;
        tile.result = product_.result + column_ + j;
        tile.columns = std::min(panel, columns_ - j);
        tile.bias = bias == nullptr ? nullptr : bias + j;
        table[(j + panel < columns_ ? panel_vectors : last_vectors) - 1][rows - 1](tile);
      }
      tile.a.row_offsets += rows;
      tile.result_rows += rows;
    }
  }

  const Kernels& kernels_ = kernels();
  const Product& product_;
  Part part_;
  bool in_place_;
  bool copies_a_ = false;

  // The block of b in hand.
  int64_t k_ = 0;
  int64_t depth_ = 0;
  int64_t column_ = 0;
  int64_t columns_ = 0;
  int64_t columns_in_place_ = 0;
  int64_t panel_step_ = 0;

  std::array<int64_t, most_block_depth> terms_;
  std::array<int64_t, most_block_depth> copied_terms_;
  std::array<int64_t, most_block_rows + most_tile_rows> a_rows_;
  std::array<int64_t, most_block_rows> result_rows_;
  alignas(64) std::array<float, most_block_rows * 256> copied_a_;
  alignas(64) std::array<float, panels_floats + most_block_columns> panels_;
};

}  // namespace

double dense_cost(const Product& product) {
  const int64_t copying = product.b.columns.step() == 1 ? 4 : 8;
  const int64_t rows = product.rows + (reads_b_in_place(product, product.rows) ? 1 : copying);
  return static_cast<double>(rows * round_up(product.columns, kernels().lanes)) *
         static_cast<double>(product.depth);
}

void compute_dense(const Product& product, const Part& part) { DenseBlocks(product, part).run(); }

}  // namespace edl::products
