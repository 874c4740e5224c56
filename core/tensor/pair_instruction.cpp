// Decides whether matrix products of bfloat16 numbers, packed two to a float, use the CPU's AVX-512
// BF16 dot-product instruction (the kernels in `native_pairs`) or its emulation (`emulated_pairs`).
// `Kernels` holds one instruction set's kernels, and a `DenseTable` has one for each tile size.
#include <array>
#include <bit>
#include <cstdint>

#include "core/base/denormals.h"
#include "core/base/random.h"
#include "core/tensor/product.h"
#include "core/tensor/product_kernels.h"

namespace edl::products {
namespace {

/// Compares the instruction with the emulation on one tile for each scale of numbers. At the
/// smallest scale the inputs are denormal, and at the next one the products and sums are.
bool instruction_matches_emulation(const Kernels& table) {
  constexpr int64_t terms = 16;  // The inner dimension of the product.
  constexpr int64_t columns = 16;
  constexpr int64_t rows = full_tile_rows;
  std::array<int64_t, terms> term_offsets{};
  std::array<int64_t, rows + most_tile_rows> row_offsets{};  // A kernel reads ahead to prefetch.
  // Element (i, k) of a is at row_offsets[i] + term_offsets[k]. These calls make that row-major.
  Offsets(/*step=*/1).write_offsets(0, terms, term_offsets.data());
  Offsets(/*step=*/columns).write_offsets(0, rows, row_offsets.data());

  const FlushDenormals flush;
  for (const uint32_t least_exponent : {0U, 56U, 60U, 120U}) {
    std::array<float, (rows + terms) * columns> pairs{};  // Matrix a, and then matrix b.
    for (size_t i = 0; i < pairs.size(); ++i) {
      // A large b keeps the products of a denormal a from vanishing.
      const bool is_large = least_exponent == 0 && i >= rows * columns;
      // Each bfloat16 gets this exponent plus a random 0 to 7, and a random sign and mantissa.
      const uint32_t exponents = (is_large ? 200 : least_exponent) * 0x00800080U;
      const auto rest = static_cast<uint32_t>(RandomKey(least_exponent).bits(i)) & 0x83FF83FFU;
      pairs[i] = std::bit_cast<float>(exponents + rest);
    }
    const auto result_of = [&](const Kernels::DenseTable& kernels) {
      std::array<float, rows * columns> result{};
      // There is a kernel for each number of SIMD vectors in a row, and each number of rows.
      kernels[(columns / table.lanes) - 1][rows - 1](
          {.a = {pairs.data(), row_offsets.data(), term_offsets.data(), rows, terms},
           .b = &pairs[rows * columns],
           .b_step = columns,
           .result = result.data(),
           .result_row_offsets = row_offsets.data(),
           .columns = columns});
      return std::bit_cast<std::array<uint32_t, rows * columns>>(result);
    };
    if (result_of(table.native_pairs) != result_of(table.emulated_pairs)) return false;
  }
  return true;
}

}  // namespace

const Kernels::DenseTable& bfloat16_pair_kernels() {
  const Kernels& table = kernels();
  if (&table != &avx512_kernels) return table.emulated_pairs;
  // Results must have the same bits on every machine, so the instruction is used only if it rounds
  // as the emulation does.
  static const bool is_usable =
      __builtin_cpu_supports("avx512bf16") && instruction_matches_emulation(avx512_kernels);
  return is_usable ? table.native_pairs : table.emulated_pairs;
}

}  // namespace edl::products
