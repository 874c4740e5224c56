// Fills the table of matrix product kernels for `V`, a type with one instruction set's vector
// operations. Every function instantiated here must depend on `V`. Otherwise the instruction sets
// would share one symbol for it, and the linker might keep only the AVX-512 copy.
#pragma once

#include <cstdint>

#include "core/tensor/product_blocks.h"
#include "core/tensor/product_tiles.h"
#include "core/tensor/winograd_transforms.h"

namespace edl::products {

/// One kernel call computes a tile: `Rows` rows of `Vectors` vectors. The `_pairs` kernels
/// multiply pairs of bfloat16s, with the instruction `V::add_pair` or its emulation `add_pair<V>`.
/// A panel is the strip of columns that the widest tile covers. That tile has up to
/// `full_tile_rows` rows. Narrower ones need fewer registers, and have up to `most_tile_rows`.
template <typename V, int64_t Vectors, int64_t Rows>
constexpr void add_dense_tiles(Kernels& table) {
  table.dense[Vectors - 1][Rows - 1] = dense_tile<V, Rows, Vectors, V::fma>;
  table.emulated_pairs[Vectors - 1][Rows - 1] = dense_tile<V, Rows, Vectors, add_pair<V>>;
  if constexpr (requires { V::add_pair; }) {
    table.native_pairs[Vectors - 1][Rows - 1] = dense_tile<V, Rows, Vectors, V::add_pair>;
  }
  if constexpr (Rows > 1) {
    add_dense_tiles<V, Vectors, Rows - 1>(table);
  } else if constexpr (Vectors > 1) {
    add_dense_tiles<V, Vectors - 1, most_tile_rows>(table);
  }
}

/// A sparse tile skips the zeros of the left-hand matrix. It is computed one row at a time, and is
/// at most `vectors_per_sparse_row` vectors wide.
template <typename V, int64_t Vectors>
constexpr void add_sparse_tiles(Kernels& table) {
  table.sparse[Vectors - 1] = sparse_tile<V, Vectors>;
  if constexpr (Vectors > 1) add_sparse_tiles<V, Vectors - 1>(table);
}

/// `Blocks` has the functions that scan a block of a matrix, or copy it into panels.
template <typename V>
consteval Kernels kernels_for() {
  Kernels table{.lanes = V::lanes,
                .panel_columns = Blocks<V>::panel_columns,
                .find_nonzeros = Blocks<V>::find_nonzeros,
                .copy = Blocks<V>::copy,
                .winograd = winograd::transforms_for<V>()};
  add_dense_tiles<V, V::panel_vectors, full_tile_rows>(table);
  add_sparse_tiles<V, vectors_per_sparse_row>(table);
  return table;
}

}  // namespace edl::products
