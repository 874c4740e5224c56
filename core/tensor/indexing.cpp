// Max and argmax, gather and scatter-add along one axis. A tensor is viewed as [outer, length,
// inner], and the kernels work along its middle axis. On a scalar, `nan_lanes` is `isnan`.
// A parallel loop's second argument estimates how many floats each item touches.
#include "core/tensor/elementwise.h"
#include "core/tensor/lanes.h"
#include "core/tensor/reductions.h"

namespace edl {
namespace {

void find_row_maxima(AlongAxis axis, const float* x, float* maxima, int64_t* positions) {
  parallel_each(axis.outer, axis.length, [&](int64_t row) {
    const float* first = x + (row * axis.length);
    const float most = max_of(first, axis.length);
    if (maxima) maxima[row] = most;
    if (!positions) return;
    int64_t position = 0;
    while (first[position] < most || (nan_lanes(most) && !nan_lanes(first[position]))) ++position;
    positions[row] = position;
  });
}

template <typename Element>
void find_column_maxima(AlongAxis axis, const Element* x, Element* maxima, int64_t* positions) {
  constexpr int64_t piece = 64;  // Columns per parallel work item.
  const int64_t pieces = ceil_div(axis.inner, piece);
  parallel_each(axis.outer * pieces, axis.length * std::min(axis.inner, piece), [&](int64_t item) {
    const int64_t outer = item / pieces;
    const int64_t column = item % pieces * piece;
    const int64_t width = std::min(piece, axis.inner - column);
    const Element* top = x + (outer * axis.length * axis.inner) + column;
    std::array<Element, piece> most;
    std::copy_n(top, width, most.data());
    for (int64_t row = 1; row < axis.length; ++row) {
      const Element* next = top + (row * axis.inner);
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) most[i] = greater_of(most[i], next[i]);
    }
    if (maxima) std::copy_n(most.data(), width, maxima + (outer * axis.inner) + column);
    if (!positions) return;

    // The rows are scanned in reverse, so that the first position of a maximum is written last. In
    // a column that has a NaN, `most` is NaN, so the first NaN's position wins.
    int64_t* piece_positions = positions + (outer * axis.inner) + column;
    for (int64_t row = axis.length - 1; row >= 0; --row) {
      const Element* next = top + (row * axis.inner);
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) {
        if (nan_lanes(next[i]) || next[i] == most[i]) piece_positions[i] = row;
      }
    }
  });
}

/// A negative index counts from the end.
int64_t from_start(int64_t index, int64_t length) { return index < 0 ? index + length : index; }

}  // namespace

void find_maxima(AlongAxis axis, const Tensor& x, const Tensor& maxima, const Tensor& positions) {
  int64_t* argmax = positions.elements<int64_t>().data();
  if (x.type == ElementType::int64) {
    find_column_maxima(axis, x.elements<int64_t>().data(), maxima.elements<int64_t>().data(),
                       argmax);
  } else if (axis.inner == 1) {
    find_row_maxima(axis, x.floats().data(), maxima.floats().data(), argmax);
  } else {
    find_column_maxima(axis, x.floats().data(), maxima.floats().data(), argmax);
  }
}

void gather_along(AlongAxis axis, const Tensor& x, std::span<const int64_t> indices,
                  const Tensor& y) {
  const int64_t count = std::ssize(indices);
  if (axis.outer * count * axis.inner == 0) return;
  // A row's width is given in 4-byte words, since `with_constant_width` turns common widths of
  // float rows into compile-time constants.
  constexpr int64_t word = sizeof(float);
  with_constant_width(axis.inner * element_bytes(x.type) / word, [&](auto words) {
    parallel_for(axis.outer * count, words, [&](int64_t begin, int64_t end) {
      const int64_t bytes = words * word;
      const int64_t length = axis.length;
      const std::byte* from = x.data + (begin / count * length * bytes);
      std::byte* to = y.data;
      for (int64_t row = begin, i = begin % count; row < end; ++row) {
        std::memcpy(to + (row * bytes), from + (from_start(indices[i], length) * bytes), bytes);
        if (++i < count) continue;
        i = 0;
        from += length * bytes;
      }
    });
  });
}

void scatter_add_along(AlongAxis axis, ConstFloats rows, std::span<const int64_t> indices,
                       Floats sums) {
  if (sums.empty()) return;
  const int64_t count = std::ssize(indices);
  const int64_t length = axis.length;
  // A thread owns a range of the sums' rows, and skips the indices that point elsewhere.
  const int64_t floats_each = axis.inner * (1 + (count / length));
  with_constant_width(axis.inner, [&](auto width) {
    parallel_for(axis.outer * length, floats_each, [&](int64_t begin, int64_t end) {
      std::fill_n(&sums[begin * width], (end - begin) * width, 0.0F);
      for (int64_t outer = begin / length; outer * length < end; ++outer) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t row = (outer * length) + from_start(indices[i], length);
          if (row < begin || row >= end) continue;
          add_scaled(&rows[((outer * count) + i) * width], 1, width, &sums[row * width]);
        }
      }
    });
  });
}

}  // namespace edl
