// Kernels that prepare blocks (submatrices) for a matrix multiplication: they pack a block into
// panels, which are strips of `panel_columns` columns, or find its nonzeros. `V` wraps one SIMD
// instruction set: a vector has `V::lanes` floats, and `V::first(n)` selects the first n lanes.
// `V::Bits` is a vector of uint32_t.
#pragma once

#include <array>
#include <cstdint>

#include "core/tensor/product_kernels.h"

namespace edl::products {

template <typename V>
struct Blocks {
  using Vector = typename V::Vector;

  static constexpr int64_t panel_columns = V::panel_vectors * V::lanes;

  [[gnu::flatten]] static void copy(const Block& from, const Panels& to) {
    if (from.consecutive_columns) {
      copy_rows(from, to);
      return;
    }
    for (int64_t column = 0; column < from.columns; column += V::lanes) {
      gather_columns(from, column, to);
    }
  }

  /// Sets bit j of `masks[i]` if element (i, j) is not zero.
  /// If the columns are not consecutive in memory, each group of `V::lanes` rows must be.
  [[gnu::flatten]] static void find_nonzeros(const Block& block, uint64_t* masks) {
    const Block a = block;
    if (a.consecutive_columns) {
      for (int64_t row = 0; row < a.rows; ++row) {
        masks[row] = mask_of(a.data + a.row_offsets[row] + a.column_offsets[0], a.columns);
      }
      return;
    }
    for (int64_t row = 0; row < a.rows; row += V::lanes) {
      const typename V::Bits low = column_bits(a, row, 0);
      const typename V::Bits high = column_bits(a, row, 32);
      for (int64_t i = 0; i < V::lanes && row + i < a.rows; ++i) {
        masks[row + i] = low[i] | (uint64_t{high[i]} << 32U);
      }
    }
  }

 private:
  static float* column_start(const Panels& to, uint64_t column) {
    return to.data + (column / panel_columns * to.panel_step) + (column % panel_columns);
  }

  static void copy_rows(const Block from, const Panels to) {
    const int64_t panels_end = from.columns / panel_columns * panel_columns;
    const int64_t vectors_end = from.columns / V::lanes * V::lanes;
    const auto rest = V::first(from.columns - vectors_end);
    // If the target's rows are padded to whole vectors, the last store needs no mask.
    const auto written = to.rows_padded_to_vectors ? V::first(V::lanes) : rest;
    for (int64_t row = 0; row < from.rows; ++row) {
      const float* source = from.data + from.row_offsets[row] + from.column_offsets[0];
      float* target = to.data + (row * to.row_step);
      int64_t column = 0;
      for (; column < panels_end; column += panel_columns, target += to.panel_step) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < panel_columns; i += V::lanes) {
          V::store(target + i, V::load(source + column + i));
        }
      }
      for (; column < vectors_end; column += V::lanes, target += V::lanes) {
        V::store(target, V::load(source + column));
      }
      if (vectors_end < from.columns) {
        V::store(target, V::load(source + vectors_end, rest), written);
      }
    }
  }

  /// Copies `V::lanes` columns. Lanes past the block's last column repeat that column.
  static void gather_columns(const Block from, int64_t column, const Panels to) {
    const int64_t count = from.columns - column < V::lanes ? from.columns - column : V::lanes;
    const auto written = V::first(to.rows_padded_to_vectors ? V::lanes : count);
    std::array<const float*, V::lanes> sources;
    for (int64_t i = 0; i < V::lanes; ++i) {
      sources[i] = from.data + from.column_offsets[column + (i < count ? i : count - 1)];
    }
    float* target = column_start(to, column);
    const auto put = [&](Vector values) {
      V::store(target, values, written);
      target += to.row_step;
    };
    for (int64_t row = 0; row < from.rows;) {
      // The empty `asm` stops the compiler from keeping the `sources` pointers in vector registers,
      // which would tie up the CPU's shuffle units.
      const float* const* starts = sources.data();
      asm volatile("" : "+r"(starts) : "m"(sources));
      const int64_t* offsets = from.row_offsets + row;
      const int64_t offset = offsets[0];
      if (row + 4 <= from.rows && offsets[1] == offset + 1 && offsets[2] == offset + 2 &&
          offsets[3] == offset + 3) {
        // Loads 4 consecutive floats from each column, and transposes them into 4 rows.
        const std::array<Vector, 4> rows = V::transposed([&](int i) { return starts[i] + offset; });
#pragma GCC unroll 4
        for (int64_t i = 0; i < 4; ++i) put(rows[i]);
        row += 4;
      } else {
        Vector values{};
#pragma GCC unroll 16
        for (int64_t i = 0; i < V::lanes; ++i) values[i] = starts[i][offset];
        put(values);
        ++row;
      }
    }
  }

  static uint64_t mask_of(const float* values, int64_t count) {
    uint64_t mask = 0;
    if (count == terms_per_sparse_tile) {  // 64, the most values that one mask covers.
#pragma GCC unroll 8
      for (int64_t i = 0; i < terms_per_sparse_tile; i += V::lanes) {
        mask |= V::nonzeros(V::load(values + i)) << i;
      }
      return mask;
    }
    for (int64_t i = 0; i < count; i += V::lanes) {
      mask |= V::nonzeros(V::load(values + i, V::first(count - i))) << i;
    }
    return mask;
  }

  /// Bit j of lane i is set if element (row + i, first_column + j) is not zero, for j below 32.
  static typename V::Bits column_bits(const Block& a, int64_t row, int64_t first_column) {
    const float* rows = a.data + a.row_offsets[row];
    const auto present = V::first(a.rows - row);
    typename V::Bits bits{};
    typename V::Bits bit = bits + 1;
    for (int64_t k = first_column; k < first_column + 32 && k < a.columns; ++k, bit += bit) {
      bits = V::load(rows + a.column_offsets[k], present) != 0 ? bits | bit : bits;
    }
    return bits;
  }
};

}  // namespace edl::products
