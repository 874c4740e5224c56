// Max and sum pooling of [records, height, width, channels]. `window.down` and `window.across` are
// the vertical and horizontal axes. Along each, `length` is the image's and `size` the window's.
// `positions()` is the output's length. A tap is one pixel of a window, and `Lanes` a SIMD vector.
#include "core/tensor/pooling.h"

#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include "core/tensor/elementwise.h"
#include "core/tensor/lanes.h"
#include "core/tensor/window_taps.h"

namespace edl {
namespace {

/// The pixels that one window covers, as offsets of floats in the images.
struct PooledPixels {
  int64_t first;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;

  /// Calls `visit(offset, tap)` for each pixel. `tap` numbers the window's pixels from 0.
  template <typename Visit>
  [[gnu::always_inline]] void each(const Visit& visit) const {
    float tap = 0;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column, ++tap) {
        visit(first + (row * row_step) + (column * column_step), tap);
      }
    }
  }
};

/// Calls `visit(pixels, offset in the output)` for each window of the output rows [begin, end).
/// Rows are numbered consecutively across all images. `pixels` has only the taps inside the image,
/// and none on its padding.
template <typename Visit>
[[gnu::flatten]] void each_pooled_window(Window window, int64_t begin, int64_t end,
                                         const Visit& visit) {
  const int64_t rows = window.down.positions();
  const int64_t columns = window.across.positions();
  const int64_t row_floats = window.across.length * window.channels;
  for (int64_t row = begin; row < end; ++row) {
    const TapsInside down = taps_inside(window.down, row % rows);
    const int64_t top = ((row / rows * window.down.length) + down.first_pixel) * row_floats;
    for (int64_t column = 0; column < columns; ++column) {
      const TapsInside across = taps_inside(window.across, column);
      visit(
          PooledPixels{top + (across.first_pixel * window.channels), down.count, across.count,
                       window.down.dilation * row_floats, window.across.dilation * window.channels},
          ((row * columns) + column) * window.channels);
    }
  }
}

/// Covers [0, count) with `body<Vector>(i)`. The last SIMD vector may overlap the one before it, so
/// no scalar tail is left.
template <typename Body>
[[gnu::always_inline]] inline void in_overlapping_lanes(int64_t count, const Body& body) {
  constexpr int64_t half = lane_count / 2;
  if (count >= lane_count) {
    for (int64_t i = 0; i + lane_count < count; i += lane_count) body.template operator()<Lanes>(i);
    body.template operator()<Lanes>(count - lane_count);
  } else if (count >= half) {
    body.template operator()<HalfLanes>(0);
    if (count > half) body.template operator()<HalfLanes>(count - half);
  } else {
    for (int64_t i = 0; i < count; ++i) body.template operator()<float>(i);
  }
}

/// Sets `best` to `next` and `winner` to `tap` where `next` is greater or NaN. Two tricks cost less
/// than a SIMD blend: taps come in rising order, so a max operation can update `winner`, and an OR
/// with a mask of ones turns `best` into a NaN.
template <typename Value>
[[gnu::always_inline]] inline void update_max(Value next, float tap, Value& best, Value& winner) {
  if constexpr (std::is_same_v<Value, float>) {
    HalfLanes bests{best};
    HalfLanes winners{winner};
    update_max(HalfLanes{next}, tap, bests, winners);
    best = bests[0];
    winner = winners[0];
  } else {
    const auto unordered = nan_lanes(next);
    using Bits = decltype(unordered);
    const auto mark = std::bit_cast<Value>(((next > best) | unordered) &
                                           std::bit_cast<Bits>(in_every_lane<Value>(tap)));
    winner = mark > winner ? mark : winner;
    best = std::bit_cast<Value>(std::bit_cast<Bits>(next > best ? next : best) | unordered);
  }
}

/// Takes the maxima of `Count` consecutive `Value`s of channels in one pass over the window.
/// `winners`, unless null, gets the tap of each maximum.
template <typename Value, int64_t Count>
[[gnu::always_inline]] inline void max_of_window(const PooledPixels& pixels, const float* x,
                                                 float* y, float* winners) {
  constexpr int64_t step = floats_in<Value>;
  std::array<Value, Count> bests;
  std::array<Value, Count> taps{};
#pragma GCC unroll 4
  for (int64_t i = 0; i < Count; ++i) bests[i] = in_every_lane<Value>(-float_infinity);
  pixels.each([&](int64_t offset, float tap) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < Count; ++i)
      update_max(load_as<Value>(x + offset + (i * step)), tap, bests[i], taps[i]);
  });
#pragma GCC unroll 4
  for (int64_t i = 0; i < Count; ++i) {
    store_at(y + (i * step), bests[i]);
    if (winners) store_at(winners + (i * step), taps[i]);
  }
}

/// Not inlined: within the loops over windows, this function's counters would spill from registers.
[[gnu::noinline, gnu::flatten]] void sum_window(const PooledPixels& window, const float* x,
                                                int64_t channels, float scale, float* y) {
  const PooledPixels pixels = window;
  in_overlapping_lanes(channels, [=]<typename Value>(int64_t c) {
    Value total{};
    for (int64_t row = 0; row < pixels.rows; ++row) {
      const int64_t first = pixels.first + (row * pixels.row_step) + c;
      Value sum{};  // Each row has its own sum, which limits a large window's rounding error.
      for (int64_t column = 0; column < pixels.columns; ++column) {
        sum += load_as<Value>(x + first + (column * pixels.column_step));
      }
      total += sum;
    }
    store_at(y + c, total * scale);
  });
}

template <typename Visit>
void pool_forward(const Window& window, Floats y, const Visit& visit) {
  if (y.empty()) return;
  const int64_t row_floats = window.across.positions() * window.channels;
  parallel_for(std::ssize(y) / row_floats, row_floats * window.down.size * window.across.size,
               [&](int64_t begin, int64_t end) { each_pooled_window(window, begin, end, visit); });
}

/// Zeros each row of `dx` just before the first window adds to it, so the row is still in cache.
/// Windows overlap, so one thread takes a whole image.
template <typename Visit>
void pool_backward(const Window& window, Floats dx, const Visit& visit) {
  if (dx.empty()) return;
  const int64_t floats = window.image_floats();
  const int64_t rows = window.down.positions();
  parallel_each(std::ssize(dx) / floats, floats, [&](int64_t image) {
    const WindowAxis& down = window.down;
    float* zeroed = &dx[image * floats];
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t reached = row + 1 == rows ? down.length : down.start(row) + down.dilated_size();
      float* end = &dx[image * floats] +
                   (std::clamp<int64_t>(reached, 0, down.length) * (floats / down.length));
      std::fill(std::exchange(zeroed, end), end, 0.0F);
      each_pooled_window(window, (image * rows) + row, (image * rows) + row + 1, visit);
    }
  });
}

}  // namespace

void max_pool(const Window& window, ConstFloats x, Floats y, Floats winners) {
  const int64_t channels = window.channels;
  const float* from = x.data();
  float* to = y.data();
  float* taps = winners.empty() ? nullptr : winners.data();
  pool_forward(window, y, [=](PooledPixels pixels, int64_t output) {
    const auto take = [=]<typename Value, int64_t Count>(int64_t c) {
      max_of_window<Value, Count>(pixels, from + c, to + output + c,
                                  taps ? taps + output + c : nullptr);
    };
    int64_t done = 0;
    for (; done + (4 * lane_count) <= channels; done += 4 * lane_count)
      take.template operator()<Lanes, 4>(done);
    in_overlapping_lanes(channels - done, [=]<typename Value>(int64_t c) {
      take.template operator()<Value, 1>(done + c);
    });
  });
}

void max_pool_backward(const Window& window, ConstFloats winners, ConstFloats dy, Floats dx) {
  const int64_t channels = window.channels;
  const float* taps = winners.data();
  const float* from = dy.data();
  float* to = dx.data();
  pool_backward(window, dx, [=](PooledPixels pixels, int64_t output) {
    pixels.each([=](int64_t offset, float tap) {
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) {
        const float gradient = from[output + c];
        to[offset + c] += taps[output + c] == tap ? gradient : 0;
      }
    });
  });
}

void sum_pool(const Window& window, float scale, ConstFloats x, Floats y) {
  pool_forward(window, y, [&](const PooledPixels& pixels, int64_t output) {
    sum_window(pixels, x.data(), window.channels, scale, &y[output]);
  });
}

void sum_pool_backward(const Window& window, float scale, ConstFloats dy, Floats dx) {
  const int64_t channels = window.channels;
  const float* from = dy.data();
  float* to = dx.data();
  pool_backward(window, dx, [=](PooledPixels pixels, int64_t output) {
    pixels.each([=](int64_t offset, float /*tap*/) {
      add_scaled(from + output, scale, channels, to + offset);
    });
  });
}

}  // namespace edl
