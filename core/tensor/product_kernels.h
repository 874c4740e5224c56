// The innermost loops of products and convolutions, as a table for each instruction set.
#pragma once

#include <array>
#include <cstdint>

#include "core/tensor/winograd.h"

namespace edl::products {

/// Element (i, j) is at `data[row_offsets[i] + column_offsets[j]]`.
struct Block {
  const float* data = nullptr;
  const int64_t* row_offsets = nullptr;
  const int64_t* column_offsets = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  bool consecutive_columns = false;
};

/// Where a block is copied to: in panels of `Kernels::panel_columns` columns.
struct Panels {
  float* data = nullptr;
  int64_t row_step = 0;
  int64_t panel_step = 0;
  bool padded = true;  // Whether the last vector of a row may be written whole.
};

inline constexpr int64_t most_tile_rows = 8;
inline constexpr int64_t most_tile_vectors = 4;
/// The rows of a tile that is as wide as a panel. Their sums nearly fill the registers.
inline constexpr int64_t full_tile_rows = 6;

/// Adds `a.columns` terms of a · b to the sums of some rows and columns of a result. To prefetch,
/// a dense kernel reads `most_tile_rows` further offsets of the rows of `a` and of the result.
struct Tile {
  Block a;
  const float* b = nullptr;  // Rows of whole vectors.
  int64_t b_step = 0;
  float* result = nullptr;
  const int64_t* result_rows = nullptr;
  int64_t columns = 0;
  const float* bias = nullptr;
  bool relu = false;
  bool add = false;  // Whether the sums start from the result's values, rather than from 0.
  const float* const* lines = nullptr;  // Cache lines that a dense kernel prefetches, one a term.
  int64_t line_count = 0;
  int64_t prefetching_terms = 0;  // It prefetches nothing after this many terms.
};

inline constexpr int64_t sparse_depth = 64;   // Terms per sparse tile: the bits in a row's mask.
inline constexpr int64_t sparse_vectors = 8;  // The most vectors in a row of a sparse tile.

/// Memory to fetch during a sparse tile: one run for each of the tile's first `count` rows.
struct Runs {
  const float* data = nullptr;
  const int64_t* offsets = nullptr;
  int64_t count = 0;
  int64_t floats = 0;
};

struct Kernels {
  using Dense = void (*)(const Tile& tile);
  /// Indexed by the tile's vectors and rows, each less one.
  using DenseTable = std::array<std::array<Dense, most_tile_rows>, most_tile_vectors>;
  /// `masks` has, for each row of `tile.a`, a bit for each value that is not zero.
  using Sparse = void (*)(const Tile& tile, const uint64_t* masks, const Runs& next);

  int64_t lanes = 0;
  int64_t panel_columns = 0;
  DenseTable dense{};
  DenseTable emulated_pairs{};  // For bfloat16 pairs, which it multiplies as two floats each.
  DenseTable native_pairs{};    // With the same bits, by an instruction that few CPUs have.
  std::array<Sparse, sparse_vectors> sparse{};
  void (*find_nonzeros)(const Block& a, uint64_t* masks) = nullptr;
  void (*copy)(const Block& from, const Panels& to) = nullptr;
  winograd::Transforms winograd;
};

extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;

/// The table of the instruction set in use.
const Kernels& kernels();
/// Of that table, the quickest kernels for bfloat16 pairs that this CPU can run.
const Kernels::DenseTable& pair_kernels();

}  // namespace edl::products
