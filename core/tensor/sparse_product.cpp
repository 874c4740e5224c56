// A row of the result is a sum of rows of b, one for each nonzero value in that row of a. A tile of
// b stays in the L1 cache while many rows of the result use it.
#include "core/tensor/sparse_product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/base/shape.h"
#include "core/tensor/parallel.h"

namespace edl {
namespace {

constexpr int64_t block_side = 64;  // The number of bits in a mask.
constexpr int64_t widest_tile = 2 * block_side;
constexpr int64_t most_band_rows = 256;
constexpr int64_t line_floats = 16;

using NarrowVector = float __attribute__((vector_size(32)));
using WideVector = float __attribute__((vector_size(64)));

struct Pair {
  int64_t rows = 0;
  int64_t columns = 0;
};

/// A rectangular part of a matrix, clipped to the matrix's edges.
struct Block {
  Block(const Matrix& m, Pair start, Pair size)
      : rows(std::min(size.rows, m.rows - start.rows)),
        columns(std::min(size.columns, m.columns - start.columns)),
        down(m.transposed ? 1 : m.columns),
        across(m.transposed ? m.rows : 1),
        data(m.data + (start.rows * down) + (start.columns * across)) {}

  int64_t rows;
  int64_t columns;
  int64_t down;    // Floats from one row to the next.
  int64_t across;  // Floats from one column to the next.
  const float* data;
};

/// Per row of a block, a bit for each column whose value is not zero.
using Masks = std::array<uint64_t, most_band_rows>;

uint32_t mask_of(const float* values, int64_t count) {
  uint32_t mask = 0;
#pragma omp simd reduction(| : mask)
  for (uint32_t i = 0; i < static_cast<uint32_t>(count); ++i) {
    mask |= static_cast<uint32_t>(values[i] != 0) << i;
  }
  return mask;
}

void find_nonzeros(const Block& a, Masks& masks) {
  constexpr int64_t half = block_side / 2;
  std::fill_n(masks.begin(), a.rows, 0);
  for (int64_t first = 0; first < a.columns; first += half) {
    const int64_t count = std::min(half, a.columns - first);
    std::array<uint32_t, most_band_rows> bits{};
    if (a.across == 1) {
      for (int64_t row = 0; row < a.rows; ++row) {
        const float* values = a.data + (row * a.down) + first;
        bits[row] = count == half ? mask_of(values, half) : mask_of(values, count);
      }
    } else {
      for (int64_t column = 0; column < count; ++column) {
        const float* values = a.data + ((first + column) * a.across);
        const uint32_t bit = 1U << column;
#pragma omp simd
        for (int64_t row = 0; row < a.rows; ++row) bits[row] |= values[row] != 0 ? bit : 0;
      }
    }
    for (int64_t row = 0; row < a.rows; ++row) masks[row] |= uint64_t{bits[row]} << first;
  }
}

/// A block of b, padded with zeros to a width that a kernel takes.
struct alignas(64) Tile {
  std::array<float, block_side * widest_tile> values;
  int64_t width = 0;

  void load(const Block& b) {
    width = round_up(b.columns, block_side);
    if (b.columns < width) values.fill(0);
    const Rows<float> rows{values.data(), width};
    if (b.across != 1) {
      transpose({b.data, b.across}, b.columns, b.rows, rows);
      return;
    }
    for (int64_t row = 0; row < b.rows; ++row) {
      std::copy_n(b.data + (row * b.down), b.columns, rows[row]);
    }
  }
};

/// The arguments for adding one tile's contribution to a band of rows of the result.
struct TileWork {
  const Block& a;
  const Masks& masks;
  const Tile& tile;
  Block next_tile;  // Prefetched during this tile's work.
  Rows<float> result;
  int64_t columns;
  Write write;
};

/// Eight independent sums keep the multipliers busy. When a row has fewer than eight vectors,
/// successive terms alternate between two sets of sums.
template <typename Vector, size_t Width>
[[gnu::always_inline]] inline void add_terms(const TileWork& work, int64_t row, float* result) {
  constexpr size_t lanes = sizeof(Vector) / sizeof(float);
  constexpr size_t vectors = Width / lanes;
  constexpr size_t turns = 8 / vectors;
  std::array<Vector, 8> sums{};
  if (work.write == Write::add) {
#pragma GCC unroll 8
    for (size_t i = 0; i < vectors; ++i) {
      std::memcpy(&sums[i], result + (i * lanes), sizeof(Vector));
    }
  }
  const float* factors = work.a.data + (row * work.a.down);
  const int64_t across = work.a.across;
  const float* tile = work.tile.values.data();
  for (uint64_t mask = work.masks[row]; mask != 0;) {
#pragma GCC unroll 2
    for (size_t turn = 0; turn < turns; ++turn) {
      if (mask == 0) break;
      const int64_t term = std::countr_zero(mask);
      mask &= mask - 1;
      const float factor = factors[term * across];
      const float* values = tile + (term * Width);
      asm("" : "+r"(values));  // Stops the compiler from using indexed loads, which are slower.
#pragma GCC unroll 8
      for (size_t i = 0; i < vectors; ++i) {
        Vector part;
        std::memcpy(&part, values + (i * lanes), sizeof(Vector));
        sums[(turn * vectors) + i] += factor * part;
      }
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < vectors; ++i) {
    if constexpr (turns == 2) sums[i] += sums[vectors + i];
    std::memcpy(result + (i * lanes), &sums[i], sizeof(Vector));
  }
}

template <typename Vector, size_t Width>
[[gnu::always_inline]] inline void add_tile_with(const TileWork& work) {
  const Block& next = work.next_tile;
  const Rows<const float> lines{next.data, std::max(next.down, next.across)};
  const int64_t line_count = next.across == 1 ? next.rows : next.columns;
  const int64_t line_length = next.across == 1 ? next.columns : next.rows;
  const bool is_partial = work.columns < int64_t{Width};
  std::array<float, Width> padded{};
  for (int64_t row = 0; row < work.a.rows; ++row) {
    for (int64_t i = 0; row < line_count && i < line_length; i += line_floats) {
      __builtin_prefetch(lines[row] + i, 0, 2);
    }
    float* result = work.result[row];
    if (is_partial) std::copy_n(result, work.columns, padded.data());
    add_terms<Vector, Width>(work, row, is_partial ? padded.data() : result);
    if (is_partial) std::copy_n(padded.data(), work.columns, result);
  }
}

#ifdef __x86_64__
bool has_wide_vectors() { return __builtin_cpu_supports("avx512f"); }

[[gnu::target("avx512f")]]
#else
bool has_wide_vectors() { return false; }
#endif
void add_tile_wide(const TileWork& work) {
  if (work.tile.width == widest_tile) {
    add_tile_with<WideVector, widest_tile>(work);
  } else {
    add_tile_with<WideVector, block_side>(work);
  }
}

void add_tile_narrow(const TileWork& work) { add_tile_with<NarrowVector, block_side>(work); }

void multiply_band(const Matrix& a, int64_t first_row, int64_t rows, const Matrix& b, float* result,
                   Write write) {
  const auto add_tile = has_wide_vectors() ? add_tile_wide : add_tile_narrow;
  const int64_t width = has_wide_vectors() ? widest_tile : block_side;
  Masks masks;
  Tile tile;
  for (int64_t depth = 0; depth < a.columns; depth += block_side) {
    const Block factors(a, {first_row, depth}, {rows, block_side});
    find_nonzeros(factors, masks);
    for (int64_t column = 0; column < b.columns; column += width) {
      const Block part(b, {depth, column}, {block_side, width});
      tile.load(part);
      Pair next = {depth, column + width};
      if (next.columns >= b.columns)
        next = {depth + block_side < b.rows ? depth + block_side : 0, 0};
      add_tile({.a = factors,
                .masks = masks,
                .tile = tile,
                .next_tile = Block(b, next, {block_side, width}),
                .result = {result + (first_row * b.columns) + column, b.columns},
                .columns = part.columns,
                .write = depth == 0 ? write : Write::add});
    }
  }
}

int64_t band_rows(const Matrix& a) {
  const int64_t bands = std::max(ceil_div(a.rows, most_band_rows), compute_threads());
  return round_up(ceil_div(a.rows, bands), line_floats);
}

double share_of_nonzeros(const Matrix& a) {
  constexpr int64_t runs = 32;
  const int64_t size = a.rows * a.columns;
  const int64_t length = std::min(line_floats, size);
  int64_t count = 0;
  for (int64_t run = 0; run < runs; ++run) {
    count += std::popcount(mask_of(a.data + RandomKey().below(run, size - length + 1), length));
  }
  return static_cast<double>(count) / static_cast<double>(runs * length);
}

/// The factor by which padding to whole tiles increases `length`.
double padding(int64_t length) {
  return static_cast<double>(round_up(length, block_side)) / static_cast<double>(length);
}

}  // namespace

// The factors are fitted to products of 16 to 1,568 rows, against oneDNN's on a Zen 4.
double sparse_cost(const Matrix& a, const Matrix& b) {
  const auto rows_per_tile = static_cast<double>(std::min(band_rows(a), a.rows));
  const double overhead = 0.05 + (0.1 * padding(a.columns)) + (3 / rows_per_tile);
  const double idle_threads =
      static_cast<double>(std::max<int64_t>(1, compute_threads() / ceil_div(a.rows, band_rows(a))));
  return (overhead + (1.15 * share_of_nonzeros(a))) * padding(b.columns) * idle_threads;
}

void multiply_sparse(const Matrix& a, const Matrix& b, float* result, Write write) {
  EDL_ASSERT(a.columns == b.rows);
  const int64_t rows = band_rows(a);
  parallel_each(ceil_div(a.rows, rows), rows * b.columns * block_side,
                [&](int64_t band) { multiply_band(a, band * rows, rows, b, result, write); });
}

}  // namespace edl
