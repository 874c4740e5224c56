// The innermost loops of matrix products and convolutions, as a table of functions for each
// instruction set. A vector is one SIMD register of floats, and a `_step` is a stride in floats.
// A tile is the part of the result that one kernel call computes. A dense kernel multiplies every
// value, and a sparse kernel skips zeros.
#pragma once

#include <array>
#include <cstdint>

#include "core/tensor/winograd.h"

namespace edl::products {

/// A block of a matrix. Element (i, j) is at `data[row_offsets[i] + column_offsets[j]]`.
struct Block {
  const float* data = nullptr;
  const int64_t* row_offsets = nullptr;
  const int64_t* column_offsets = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  bool consecutive_columns = false;  // Whether a row's floats are adjacent in memory.
};

/// The destination of a packed block, laid out in panels of `Kernels::panel_columns` columns.
struct Panels {
  float* data = nullptr;
  int64_t row_step = 0;
  int64_t panel_step = 0;
  bool rows_padded_to_vectors = true;  // Whether the last vector of a row may be written whole.
};

inline constexpr int64_t most_tile_rows = 8;
inline constexpr int64_t most_tile_vectors = 4;
/// The number of rows in a tile that is as wide as a panel. The accumulators of such a tile take
/// nearly all of the SIMD registers.
inline constexpr int64_t full_tile_rows = 6;

/// One kernel call, which computes a few rows and columns of a · b by summing `a.columns` terms for
/// each. To prefetch, a dense kernel reads up to `most_tile_rows` entries past the tile's rows in
/// `a.row_offsets` and in `result_row_offsets`.
struct Tile {
  Block a;
  const float* b = nullptr;  // Each row is a whole number of vectors.
  int64_t b_step = 0;
  float* result = nullptr;
  const int64_t* result_row_offsets = nullptr;  // Each row's offset from `result`.
  int64_t columns = 0;
  const float* bias = nullptr;
  bool relu = false;
  bool accumulates = false;  // Whether the sums start from the result's values, rather than from 0.
  const float* const* prefetch_lines = nullptr;  // A dense kernel fetches one cache line a term.
  int64_t prefetch_line_count = 0;
  int64_t prefetching_terms = 0;  // A dense kernel prefetches nothing after this many terms.
};

/// A sparse kernel skips the zeros of `a`. Each term has a bit in its row's 64-bit mask.
inline constexpr int64_t terms_per_sparse_tile = 64;
inline constexpr int64_t vectors_per_sparse_row = 8;  // The most vectors in a row of a sparse tile.

/// Memory to prefetch during a sparse tile: for each of the tile's first `count` rows, `floats`
/// consecutive floats at `data + offsets[row]`.
struct PrefetchRanges {
  const float* data = nullptr;
  const int64_t* offsets = nullptr;
  int64_t count = 0;
  int64_t floats = 0;
};

struct Kernels {
  using Dense = void (*)(const Tile& tile);
  /// Indexed by [vectors per row - 1][rows - 1] of the tile.
  using DenseTable = std::array<std::array<Dense, most_tile_rows>, most_tile_vectors>;
  /// `masks` has, for each row of `tile.a`, a bit for each value that is not zero.
  using Sparse = void (*)(const Tile& tile, const uint64_t* masks, const PrefetchRanges& next);

  int64_t lanes = 0;  // Floats per vector.
  int64_t panel_columns = 0;
  DenseTable dense{};
  // In bfloat16 products, each float of `a` and `b` holds a pair: the bfloat16s of two terms.
  DenseTable emulated_pairs{};  // Kernels that widen each pair to two floats, and multiply those.
  DenseTable native_pairs{};    // Bit-identical kernels that use an instruction few CPUs have.
  std::array<Sparse, vectors_per_sparse_row> sparse{};
  void (*find_nonzeros)(const Block& a, uint64_t* masks) = nullptr;
  void (*copy)(const Block& from, const Panels& to) = nullptr;
  winograd::Transforms winograd;
};

extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;

/// The kernels for the instruction set in use.
const Kernels& kernels();
/// The quickest kernels for bfloat16 pairs in `kernels()` that this CPU can run.
const Kernels::DenseTable& bfloat16_pair_kernels();

}  // namespace edl::products
