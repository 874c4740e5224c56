// The matrix multiplication kernels. Each computes one tile of the result of a · b, and a term is
// one index along the inner dimension. `V` is an instruction set's operations on vectors:
// `all(x)` broadcasts x, `first(n)` masks the first n lanes, and `at_least` is a maximum.
// `nonzeros(x)` has a bit for each lane that is not zero. `tile.b_step` is the row stride of b.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/tensor/product_kernels.h"

namespace edl::products {

/// The running sums (chains of multiply-adds) of one row of a tile, in `Vectors` registers.
template <typename V, int64_t Vectors>
struct Chains {
  using Mask = typename V::Mask;

  std::array<typename V::Vector, Vectors> sums;

  static Mask last_lanes(const Tile& tile) { return V::first(tile.columns - last_offset); }

  /// Only the last vector can reach past the tile's columns.
  static typename V::Vector load(const float* row, int64_t vector, Mask mask) {
    return vector + 1 < Vectors ? V::load(row + (vector * V::lanes))
                                : V::load(row + last_offset, mask);
  }

  void start(const float* result, bool accumulates, Mask mask) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < Vectors; ++i) sums[i] = accumulates ? load(result, i, mask) : V::all(0);
  }

  /// The values that `finish` adds: the bias or 0, but never -0. Adding them turns a sum of -0 into
  /// 0. Skipping zero terms, or splitting a sum over several calls, can change only the sign of a
  /// zero, so the result is then bit-identical either way.
  static Chains bias_of(const Tile& tile, Mask mask) {
    Chains bias;
    bias.start(tile.bias, tile.bias != nullptr, mask);
#pragma GCC unroll 8
    for (int64_t i = 0; i < Vectors; ++i) bias.sums[i] += V::all(0);
    return bias;
  }

  void finish(const Chains& bias, typename V::Vector floor, float* result, Mask mask) const {
#pragma GCC unroll 8
    for (int64_t i = 0; i < Vectors; ++i) {
      const auto value = V::at_least(sums[i] + bias.sums[i], floor);
      if (i + 1 < Vectors) {
        V::store(result + (i * V::lanes), value);
      } else {
        V::store(result + last_offset, value, mask);
      }
    }
  }

  static typename V::Vector floor_of(const Tile& tile) {
    return V::all(tile.relu ? 0 : -__builtin_inff());
  }

  /// The last vector's first column.
  static constexpr int64_t last_offset = (Vectors - 1) * V::lanes;
};

/// Prefetches a few cache lines (of 16 floats) of the next tile, and of `tile.prefetch_lines`: the
/// parts of the operands that the caller will pack next. It is called once per pair of terms,
/// because a burst of prefetches would stall the multiplications.
template <typename V, int64_t Rows, int64_t Vectors>
[[gnu::always_inline]] inline void prefetch_during(const Tile& tile, uint64_t pair) {
  constexpr uint64_t row_lines = ((Vectors * V::lanes) + 15) / 16;
  const Block& a = tile.a;
  // The arrays of row offsets go on past this tile's rows, by the maximum height of a tile.
  __builtin_prefetch(
      a.data + a.row_offsets[Rows + (pair % most_tile_rows)] + a.column_offsets[2 * pair], 0, 2);
  if (pair < Rows * row_lines) {
    __builtin_prefetch(
        tile.result + tile.result_row_offsets[Rows + (pair / row_lines)] + (pair % row_lines * 16),
        0, 2);
  }
  if (pair < static_cast<uint64_t>(tile.prefetch_line_count) / 2) {
    __builtin_prefetch(tile.prefetch_lines[2 * pair], 0, 2);
    __builtin_prefetch(tile.prefetch_lines[(2 * pair) + 1], 0, 2);
  }
}

/// Each lane of `a` and `b` packs two bfloat16 numbers. Adds to `sum` the product of the second
/// numbers, and then the product of the first numbers.
template <typename V>
typename V::Vector add_pair(typename V::Vector a, typename V::Vector b, typename V::Vector sum) {
  using Vector = typename V::Vector;
  const auto first = [](Vector pair) {
    return __builtin_bit_cast(Vector, __builtin_bit_cast(typename V::Bits, pair) << 16U);
  };
  const auto second = [](Vector pair) {
    return __builtin_bit_cast(Vector, __builtin_bit_cast(typename V::Bits, pair) & 0xFFFF0000U);
  };
  return V::fma(first(a), first(b), V::fma(second(a), second(b), sum));
}

/// Computes a tile from all its terms. `add_product(a, b, sum)` returns `sum` plus a times b.
template <typename V, int64_t Rows, int64_t Vectors, auto add_product>
[[gnu::flatten]] void dense_tile(const Tile& tile) {
  using Row = Chains<V, Vectors>;
  const auto mask = Row::last_lanes(tile);
  const bool accumulates = tile.accumulates;
  std::array<Row, Rows> rows;
  std::array<const float*, Rows> a;
#pragma GCC unroll 8
  for (int64_t row = 0; row < Rows; ++row) {
    rows[row].start(tile.result + tile.result_row_offsets[row], accumulates, mask);
    a[row] = tile.a.data + tile.a.row_offsets[row];
    asm("" : "+r"(a[row]));  // Keeps the compiler from adding the offset again for each term.
  }
  const float* b = tile.b;
  const auto add_term = [&](int64_t offset) {
    std::array<typename V::Vector, Vectors> right;
#pragma GCC unroll 4
    for (int64_t i = 0; i < Vectors; ++i) right[i] = V::load(b + (i * V::lanes));
    b += tile.b_step;
#pragma GCC unroll 8
    for (int64_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < Vectors; ++i) {
        rows[row].sums[i] = add_product(V::all(a[row][offset]), right[i], rows[row].sums[i]);
      }
    }
  };
  const int64_t* offsets = tile.a.column_offsets;
  const auto pairs = static_cast<uint64_t>(tile.a.columns) / 2;
  // Prefetching is done only during the first `tile.prefetching_terms` terms.
  const auto prefetching_pairs = static_cast<uint64_t>(tile.prefetching_terms) / 2;
  for (uint64_t pair = 0; pair < pairs; ++pair) {
    if (pair < prefetching_pairs) prefetch_during<V, Rows, Vectors>(tile, pair);
    add_term(offsets[2 * pair]);
    add_term(offsets[(2 * pair) + 1]);
  }
  if (tile.a.columns % 2 != 0) add_term(offsets[2 * pairs]);

  const Row bias = Row::bias_of(tile, mask);
  const auto floor = Row::floor_of(tile);
  float* const result = tile.result;
  const int64_t* const result_rows = tile.result_row_offsets;
#pragma GCC unroll 8
  for (int64_t row = 0; row < Rows; ++row) {
    rows[row].finish(bias, floor, result + result_rows[row], mask);
  }
}

/// Whether the rows of `tile.b`, which must be contiguous, hold no infinity and no NaN.
template <typename V, int64_t Vectors>
bool is_finite(const Tile& tile) {
  std::array<typename V::Vector, Vectors> zeros{};
  for (int64_t k = 0; k < tile.a.columns; ++k) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < Vectors; ++i) {
      zeros[i] = V::fma(V::load(tile.b + (((k * Vectors) + i) * V::lanes)), V::all(0), zeros[i]);
    }
  }
#pragma GCC unroll 8
  for (int64_t i = 1; i < Vectors; ++i) zeros[0] += zeros[i];
  return V::nonzeros(zeros[0]) == 0;
}

/// Computes a tile, skipping the zeros of `a`. `nonzeros` has, for each row of `a`, a bit for each
/// nonzero value. Meanwhile it prefetches `next.count` memory ranges, of `next.floats` floats each.
template <typename V, int64_t Vectors>
[[gnu::flatten]] void sparse_tile(const Tile& original, const uint64_t* nonzeros,
                                  const PrefetchRanges& next) {
  using Row = Chains<V, Vectors>;
  const Tile tile = original;  // The compiler cannot tell that stores leave `original` alone.
  const auto mask = Row::last_lanes(tile);
  const Row bias = Row::bias_of(tile, mask);
  const auto floor = Row::floor_of(tile);
  // Zero times infinity is NaN, so no term may be skipped unless all of `b` is finite.
  const uint64_t unskippable =
      is_finite<V, Vectors>(tile) ? 0 : ~uint64_t{0} >> (terms_per_sparse_tile - tile.a.columns);
  for (int64_t row = 0; row < tile.a.rows; ++row) {
    for (int64_t i = 0; row < next.count && i < next.floats; i += 16) {
      __builtin_prefetch(next.data + next.offsets[row] + i, 0, 2);
    }
    float* result = tile.result + tile.result_row_offsets[row];
    const float* a = tile.a.data + tile.a.row_offsets[row];
    Row chains;
    chains.start(result, tile.accumulates, mask);
    for (uint64_t terms = nonzeros[row] | unskippable; terms != 0; terms &= terms - 1) {
      const auto k = static_cast<uint32_t>(__builtin_ctzll(terms));
      const auto left = V::all(a[tile.a.column_offsets[k]]);
      const float* b = tile.b + (k * Vectors * V::lanes);
      asm("" : "+r"(b));  // Stops the compiler from using indexed loads, which are slower.
#pragma GCC unroll 8
      for (int64_t i = 0; i < Vectors; ++i) {
        chains.sums[i] = V::fma(left, V::load(b + (i * V::lanes)), chains.sums[i]);
      }
    }
    chains.finish(bias, floor, result, mask);
  }
}

}  // namespace edl::products
