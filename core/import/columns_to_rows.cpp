#include "core/import/columns_to_rows.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace edl {
namespace {

constexpr size_t square_side = 4;
using FourValues = uint64_t __attribute__((vector_size(square_side * sizeof(uint64_t))));

/// Transposes a square of values, from index `first` of four `columns`, in vector registers.
[[gnu::always_inline]] inline void transpose_square(
    const std::array<const uint64_t*, square_side>& columns, size_t first, char* rows,
    size_t row_bytes) {
  const auto load = [&](size_t column) {
    FourValues values;
    std::memcpy(&values, columns[column] + first, sizeof values);
    return values;
  };
  const auto store = [&](size_t row, FourValues values) {
    std::memcpy(rows + (row * row_bytes), &values, sizeof values);
  };
  const FourValues even_left = __builtin_shufflevector(load(0), load(1), 0, 4, 2, 6);
  const FourValues odd_left = __builtin_shufflevector(load(0), load(1), 1, 5, 3, 7);
  const FourValues even_right = __builtin_shufflevector(load(2), load(3), 0, 4, 2, 6);
  const FourValues odd_right = __builtin_shufflevector(load(2), load(3), 1, 5, 3, 7);
  store(0, __builtin_shufflevector(even_left, even_right, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(odd_left, odd_right, 0, 1, 4, 5));
  store(2, __builtin_shufflevector(even_left, even_right, 2, 3, 6, 7));
  store(3, __builtin_shufflevector(odd_left, odd_right, 2, 3, 6, 7));
}

}  // namespace

void columns_to_rows(std::span<const uint64_t* const> columns, size_t row_count, char* rows,
                     size_t row_bytes) {
  // A tile of rows stays in the first-level cache while the columns add their values to it.
  constexpr size_t tile_rows = 32;
  constexpr size_t line_bytes = 64;  // The size of a cache line.
  constexpr size_t line_values = line_bytes / sizeof(uint64_t);
  const size_t tiled_rows = columns.size() < square_side ? 0 : row_count / tile_rows * tile_rows;
  for (size_t first = 0; first < tiled_rows; first += tile_rows) {
    const char* next_tile = rows + ((first + tile_rows) * row_bytes);
    for (size_t next_column = 0; next_column < columns.size(); next_column += square_side) {
      // The last four columns may overlap the four before them.
      const size_t column = std::min(next_column, columns.size() - square_side);
      const std::array four = {columns[column], columns[column + 1], columns[column + 2],
                               columns[column + 3]};
      char* to = rows + (first * row_bytes) + (column * sizeof(uint64_t));
      for (size_t row = first; row < first + tile_rows; row += line_values) {
        // The hardware prefetcher cannot follow so many columns, so each column prefetches its own
        // values in the next tile, and a share of that tile's rows.
#pragma GCC unroll 4
        for (const uint64_t* values : four) {
          __builtin_prefetch(values + row + tile_rows);
          __builtin_prefetch(next_tile, 1);
          next_tile += line_bytes;
        }
        transpose_square(four, row, to, row_bytes);
        transpose_square(four, row + square_side, to + (square_side * row_bytes), row_bytes);
        to += line_values * row_bytes;
      }
    }
  }
  for (size_t row = tiled_rows; row < row_count; ++row) {
    for (size_t column = 0; column < columns.size(); ++column) {
      std::memcpy(rows + (row * row_bytes) + (column * sizeof(uint64_t)), &columns[column][row],
                  sizeof(uint64_t));
    }
  }
}

}  // namespace edl
