// CPU kernels for sums and cumulative sums along one axis. An `AlongAxis` views a row-major tensor
// as [outer, length, inner], and the sum runs along `length`. `Lanes` is a SIMD vector of
// `lane_count` floats. A parallel loop's second argument is the floats that each item touches.
#include <array>
#include <type_traits>
#include <utility>

#include "core/tensor/elementwise.h"
#include "core/tensor/lanes.h"
#include "core/tensor/reductions.h"

namespace edl {
namespace {

/// A sum is cut into at most this many blocks, which threads share.
constexpr int64_t most_sum_blocks = 64;
/// The most rows that a column's sum adds one after another. More rows are summed pairwise.
constexpr int64_t longest_column_chain = 64;

float sum_long_row(const float* x, int64_t length) {
  std::array<float, most_sum_blocks> partials{};
  parallel_each(most_sum_blocks, length / most_sum_blocks, [&](int64_t block) {
    const int64_t begin = length * block / most_sum_blocks;
    partials[block] = sum_floats(x + begin, (length * (block + 1) / most_sum_blocks) - begin);
  });
  return sum_floats(partials.data(), most_sum_blocks);
}

/// Sums `count` adjacent `Value`s (floats or SIMD vectors) down a few rows, in registers.
template <typename Value, int count>
[[gnu::always_inline]] inline void sum_strip(const float* x, int64_t rows, int64_t stride,
                                             float* to) {
  constexpr int64_t step = std::is_same_v<Value, float> ? 1 : lane_count;
  [&]<int... k>(std::integer_sequence<int, k...>) {
    std::array<Value, count> sums{};
    for (int64_t row = 0; row < rows; ++row) {
      ((sums[k] += load_as<Value>(x + (row * stride) + (k * step))), ...);
    }
    (store_at(to + (k * step), sums[k]), ...);
  }(std::make_integer_sequence<int, count>());
}

/// Sums `width` columns down a few rows, from the first row to the last.
void sum_few_rows(const float* x, int64_t rows, int64_t stride, int64_t width, float* to) {
  int64_t i = 0;
  for (; i + (4 * lane_count) <= width; i += 4 * lane_count) {
    sum_strip<Lanes, 4>(x + i, rows, stride, to + i);
  }
  if (i + (2 * lane_count) <= width) {
    sum_strip<Lanes, 2>(x + i, rows, stride, to + i);
    i += 2 * lane_count;
  }
  for (; i < width && width >= lane_count; i += lane_count) {
    const int64_t first = std::min(i, width - lane_count);  // May redo a few columns at the end.
    sum_strip<Lanes, 1>(x + first, rows, stride, to + first);
  }
  for (; i < width; ++i) sum_strip<float, 1>(x + i, rows, stride, to + i);
}

/// Sums `width` columns down any number of rows, by pairwise summation.
void sum_down(const float* x, int64_t rows, int64_t stride, int64_t width, float* to) {
  if (rows <= longest_column_chain) {
    sum_few_rows(x, rows, stride, width, to);
    return;
  }
  constexpr int64_t piece = 512;
  std::array<float, piece> second_half_sums;
  const int64_t half = rows / 2;
  for (int64_t first = 0; first < width; first += piece) {
    const int64_t count = std::min(piece, width - first);
    sum_down(x + first, half, stride, count, to + first);
    sum_down(x + (half * stride) + first, rows - half, stride, count, second_half_sums.data());
    add_scaled(second_half_sums.data(), /*factor=*/1, count, to + first);
  }
}

/// Cuts the rows of each [length, inner] matrix into `blocks` blocks, and sums each block's
/// columns. `sums` has the shape [outer, blocks, inner].
void sum_column_blocks(AlongAxis axis, int64_t blocks, const float* x, float* sums) {
  const int64_t inner = axis.inner;
  parallel_for(axis.outer * blocks * inner, axis.length / blocks, [&](int64_t begin, int64_t end) {
    int64_t outer = begin / inner / blocks;
    int64_t block = begin / inner % blocks;
    for (int64_t column = begin % inner; begin < end; column = 0) {
      const int64_t width = std::min(inner - column, end - begin);
      const int64_t top = blocks == 1 ? 0 : axis.length * block / blocks;
      const int64_t bottom = blocks == 1 ? axis.length : axis.length * (block + 1) / blocks;
      sum_down(x + (((outer * axis.length) + top) * inner) + column, bottom - top, inner, width,
               sums + begin);
      begin += width;
      block = block + 1 == blocks ? 0 : block + 1;
      outer += block == 0 ? 1 : 0;
    }
  });
}

/// Writes cumulative sums. The running total's type, `Sum`, is double for floats, and unsigned for
/// integers so that overflow wraps around.
template <typename Element, typename Sum>
void accumulate_along(AlongAxis axis, const Element* x, Element* sums) {
  constexpr int64_t piece = 32;
  const int64_t pieces = ceil_div(axis.inner, piece);
  parallel_each(axis.outer * pieces, axis.length * std::min(axis.inner, piece), [&](int64_t item) {
    const int64_t column = item % pieces * piece;
    const int64_t width = std::min(piece, axis.inner - column);
    std::array<Sum, piece> running{};
    for (int64_t row = 0; row < axis.length; ++row) {
      const int64_t first = (((item / pieces * axis.length) + row) * axis.inner) + column;
      for (int64_t i = 0; i < width; ++i) {
        running[i] += static_cast<Sum>(x[first + i]);
        sums[first + i] = static_cast<Element>(running[i]);
      }
    }
  });
}

}  // namespace

void sum_rows(ConstFloats x, int64_t length, Floats sums) {
  if (length == 0) {
    fill_zeros(sums);
  } else if (length == 1) {
    copy_floats(x, sums);
  } else if (length >= most_sum_blocks * terms_per_sum_block) {
    // Each block is at least as long as the stretch that `sum_floats` adds in single precision.
    parallel_each(std::ssize(sums), length,
                  [&](int64_t row) { sums[row] = sum_long_row(&x[row * length], length); });
  } else {
    // A common embedding width, such as 8, becomes a compile-time constant, so that loops unroll.
    with_constant_width(length, [&](auto width) {
      parallel_each(std::ssize(sums), width,
                    [&](int64_t row) { sums[row] = sum_floats(&x[row * width], width); });
    });
  }
}

void sum_columns(AlongAxis axis, ConstFloats x, Floats sums, Scratch& scratch) {
  if (x.empty()) {
    fill_zeros(sums);
    return;
  }
  // Threads divide the columns among them. A tall matrix may have too few columns for that, so its
  // rows are cut into blocks too.
  const int64_t blocks = std::min(axis.length / 1024, most_sum_blocks);
  if (blocks <= 1) {
    sum_column_blocks(axis, /*blocks=*/1, x.data(), sums.data());
    return;
  }
  const Floats partials = scratch.take(std::ssize(sums) * blocks);
  sum_column_blocks(axis, blocks, x.data(), partials.data());
  sum_column_blocks({axis.outer, blocks, axis.inner}, /*blocks=*/1, partials.data(), sums.data());
  scratch.give_back();
}

void sum_integers(AlongAxis axis, std::span<const int64_t> x, std::span<int64_t> sums) {
  parallel_each(std::ssize(sums), /*floats_each=*/2 * axis.length, [&](int64_t item) {
    const int64_t first = (item / axis.inner * axis.length * axis.inner) + (item % axis.inner);
    uint64_t sum = 0;
    for (int64_t row = 0; row < axis.length; ++row) sum += x[first + (row * axis.inner)];
    sums[item] = static_cast<int64_t>(sum);
  });
}

void cumulative_sums(AlongAxis axis, const Tensor& x, const Tensor& sums) {
  if (x.type == ElementType::int64) {
    accumulate_along<int64_t, uint64_t>(axis, x.elements<int64_t>().data(),
                                        sums.elements<int64_t>().data());
  } else {
    accumulate_along<float, double>(axis, x.floats().data(), sums.floats().data());
  }
}

}  // namespace edl
