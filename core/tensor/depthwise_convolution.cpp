// A convolution in which each channel has one filter of its own. It does few multiplications for
// each float that it moves, so it reads the images in place and skips their padding. A tap is one
// position in a filter's window. `down` is the vertical axis, and `across` the horizontal one.
// An axis has a `length` in input pixels, a `size` in taps, and `positions()` output pixels.
// `start(position)` is the input pixel under that window's first tap, negative in the padding. The
// epilogue is the bias and ReLU after the sum. `Lanes` is a SIMD vector of `lane_count` floats.
#include <algorithm>
#include <array>

#include "core/tensor/convolution_methods.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/lanes.h"
#include "core/tensor/window_taps.h"

namespace edl::depthwise {
namespace {

constexpr int64_t cache_line_floats = 16;
/// The most floats that one call of `convolve_block` computes.
constexpr int64_t block_floats = 8 * lane_count;

/// A loop over some taps of one axis. The steps are distances between taps, in floats.
struct TapLoop {
  int64_t count = 0;
  int64_t pixel_step = 0;
  int64_t weight_step = 0;
};

/// Fetches the floats that the next row will need, a few cache lines at a time. The kernels hop
/// from pixel to pixel, which the CPU's own prefetcher does not follow.
class RowPrefetcher {
 public:
  RowPrefetcher() = default;
  /// Spreads the floats [first, first + count) of `images` over `calls` calls of `advance`.
  RowPrefetcher(ConstFloats images, int64_t first, int64_t count, int64_t calls)
      : data_(images.data()),
        next_(std::max<int64_t>(first, 0)),
        end_(std::min(first + count, std::ssize(images))),
        floats_per_call_(ceil_div(count, calls)) {}

  void advance() {
    for (const int64_t end = std::min(next_ + floats_per_call_, end_); next_ < end;
         next_ += cache_line_floats) {
      __builtin_prefetch(data_ + next_, 0, 2);
    }
  }

 private:
  const float* data_ = nullptr;
  int64_t next_ = 0;
  int64_t end_ = 0;
  int64_t floats_per_call_ = 0;
};

/// Prefetches for the next row: `first` an array that it reads, `second` one it writes or reads.
struct Prefetchers {
  RowPrefetcher first;
  RowPrefetcher second;

  void advance() {
    first.advance();
    second.advance();
  }
};

/// Prefetches the input rows that output row `index`, counted across images, is the first to read.
RowPrefetcher new_input_rows(const Window& w, ConstFloats x, int64_t index, int64_t calls) {
  const int64_t row_floats = w.across.length * w.channels;
  const int64_t end = w.down.start(index % w.down.positions()) + w.down.dilated_size();
  const int64_t rows = std::min(w.down.stride, w.down.dilated_size());
  return {x, (index / w.down.positions() * w.image_floats()) + ((end - rows) * row_floats),
          rows * row_floats, calls};
}

/// Result pixels of one row whose windows all have the same taps inside the image.
struct PixelRun {
  int64_t pixels = 0;
  const float* from = nullptr;  // What the first pixel's first tap reads.
  int64_t from_step = 0;        // Floats from one window to the next.
  const float* weights = nullptr;
  TapLoop down;
  TapLoop across;
  float* to = nullptr;
  int64_t to_step = 0;
  const float* bias = nullptr;
  float floor = 0;  // Results are raised to this: 0 for a ReLU, otherwise -infinity.
  Prefetchers* prefetchers = nullptr;
};

/// Computes `Vectors` vectors of channels from `channel` on, for `Pixels` pixels of the run from
/// `pixel` on. A vector has the type `Value`, which is `Lanes` or a single float.
template <typename Value, int64_t Vectors, int64_t Pixels>
[[gnu::always_inline]] inline void convolve_block(const PixelRun& run, int64_t pixel,
                                                  int64_t channel) {
  std::array<std::array<Value, Vectors>, Pixels> sums{};
  for (int64_t row = 0; row < run.down.count; ++row) {
    int64_t from = (pixel * run.from_step) + (row * run.down.pixel_step) + channel;
    int64_t weights = (row * run.down.weight_step) + channel;
    for (int64_t column = 0; column < run.across.count; ++column) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < Vectors; ++v) {
        const auto weight = load_as<Value>(run.weights + weights + (v * floats_in<Value>));
#pragma GCC unroll 4
        for (int64_t p = 0; p < Pixels; ++p) {
          const float* x = run.from + from + (p * run.from_step) + (v * floats_in<Value>);
          sums[p][v] = multiply_add(load_as<Value>(x), weight, sums[p][v]);
        }
      }
      from += run.across.pixel_step;
      weights += run.across.weight_step;
    }
  }
  const auto floor = in_every_lane<Value>(run.floor);
#pragma GCC unroll 4
  for (int64_t v = 0; v < Vectors; ++v) {
    const int64_t first = channel + (v * floats_in<Value>);
    // Adding 0 turns a bias of -0 into 0. Adding the bias then turns a sum of -0 into 0 too.
    const Value bias = (run.bias == nullptr ? Value{} : load_as<Value>(run.bias + first)) + 0.0F;
#pragma GCC unroll 4
    for (int64_t p = 0; p < Pixels; ++p) {
      const Value value = sums[p][v] + bias;
      store_at(run.to + ((pixel + p) * run.to_step) + first, value < floor ? floor : value);
    }
  }
}

/// Covers the pixels and channels with blocks. Along each, the last block may overlap the one
/// before, so there must be at least a block's worth of both.
template <typename Value, int64_t Vectors, int64_t Pixels>
[[gnu::noinline]] void convolve_blocks(const PixelRun& original, int64_t channels) {
  constexpr int64_t width = Vectors * floats_in<Value>;
  const PixelRun run = original;  // The compiler cannot tell that stores leave `original` alone.
  for (int64_t pixel = 0; pixel < run.pixels; pixel += Pixels) {
    for (int64_t channel = 0; channel < channels; channel += width) {
      run.prefetchers->advance();
      convolve_block<Value, Vectors, Pixels>(run, std::min(pixel, run.pixels - Pixels),
                                             std::min(channel, channels - width));
    }
  }
}

void convolve_run(const PixelRun& run, int64_t channels) {
  if (run.pixels >= 4 && channels >= 2 * lane_count) {
    convolve_blocks<Lanes, 2, 4>(run, channels);
  } else if (channels >= 4 * lane_count) {
    convolve_blocks<Lanes, 4, 1>(run, channels);
  } else if (channels >= lane_count) {
    convolve_blocks<Lanes, 1, 1>(run, channels);
  } else {
    convolve_blocks<float, 1, 1>(run, channels);
  }
}

/// One axis of a convolution, or of the convolution that gives the gradient of one StridePhase: the
/// input pixels that lie a stride apart, and so meet the same taps.
struct Sweep {
  WindowAxis window;
  int64_t first_weight = 0;  // The window's tap t has the weight `first_weight + t * weight_step`.
  int64_t weight_step = 1;

  static Sweep of(const StridePhase& phase) {
    return {phase.window, phase.last_tap, -phase.tap_step};
  }
};

/// Computes row `position` of the convolution of `image`, and writes it to `run.to`.
void convolve_row(const Convolution& c, const float* image, const Sweep& down, int64_t position,
                  const Sweep& across, PixelRun run) {
  const int64_t channels = c.filters;
  const WindowAxis& columns = across.window;
  const int64_t image_row_floats = columns.length * channels;
  const int64_t weight_row_floats = c.window.across.size * channels;
  const TapsInside rows = taps_inside(down.window, position);
  run.from_step = columns.stride * channels;
  run.down = {rows.count, down.window.dilation * image_row_floats,
              down.weight_step * weight_row_floats};
  for (int64_t column = 0, end = columns.positions(); column < end; column += run.pixels) {
    const TapsInside taps = taps_inside(columns, column);
    const bool is_whole = taps.count == columns.size && taps.count > 0;
    const int64_t room = columns.length - columns.dilated_size() - taps.first_pixel;
    run.pixels = is_whole ? std::min((room / columns.stride) + 1, end - column) : 1;
    run.across = {taps.count, columns.dilation * channels, across.weight_step * channels};
    if (rows.count > 0 && taps.count > 0) {
      run.from = image + (rows.first_pixel * image_row_floats) + (taps.first_pixel * channels);
      run.weights =
          c.weights.data() +
          ((down.first_weight + (rows.first_tap * down.weight_step)) * weight_row_floats) +
          ((across.first_weight + (taps.first_tap * across.weight_step)) * channels);
    }
    convolve_run(run, channels);
    run.to += run.pixels * run.to_step;
  }
}

void input_gradient(const Convolution& c, ConstFloats dy, Floats dx) {
  const Window& w = c.window;
  const int64_t row_floats = w.across.length * w.channels;
  parallel_each(std::ssize(dx) / row_floats, row_floats * w.down.size, [&](int64_t index) {
    const int64_t row = index % w.down.length;
    const float* image = &dy[index / w.down.length * w.output_pixels() * w.channels];
    const Sweep down = Sweep::of({w.down, row % w.down.stride});
    const int64_t dy_row_floats = w.across.positions() * w.channels;
    const int64_t dy_row = down.window.start(row / w.down.stride) + down.window.dilated_size();
    const int64_t calls = ceil_div(row_floats, block_floats);
    Prefetchers prefetchers{
        {dy, (image - dy.data()) + (dy_row * dy_row_floats), dy_row_floats, calls},
        {dx, (index + 1) * row_floats, row_floats, calls}};
    for (int64_t column = 0; column < std::min(w.across.stride, w.across.length); ++column) {
      convolve_row(c, image, down, row / w.down.stride, Sweep::of({w.across, column}),
                   {.to = &dx[(index * row_floats) + (column * w.channels)],
                    .to_step = w.across.stride * w.channels,
                    .floor = relu_floor(/*relu=*/false),
                    .prefetchers = &prefetchers});
    }
  });
}

/// What some pixels of one output row add to the gradients of the weights of one column of taps.
struct TapColumn {
  int64_t pixels = 0;
  const float* x = nullptr;  // What the first tap read for the first pixel.
  int64_t x_step = 0;        // Floats from one window to the next.
  const float* dy = nullptr;
  int64_t dy_step = 0;
  float* dw = nullptr;
  TapLoop down;
  Prefetchers* prefetchers = nullptr;
};

/// Adds to the weight gradients of `Vectors` vectors of channels from `channel` on, for `Taps` taps
/// of the column from `tap` on.
template <typename Value, int64_t Vectors, int64_t Taps>
[[gnu::always_inline]] inline void add_to_taps(const TapColumn& column, int64_t tap,
                                               int64_t channel) {
  const auto each_sum = [](const auto& body) {
#pragma GCC unroll 2
    for (int64_t v = 0; v < Vectors; ++v) {
#pragma GCC unroll 3
      for (int64_t t = 0; t < Taps; ++t) body((v * Taps) + t, t, v * floats_in<Value>);
    }
  };
  const int64_t x_row_floats = column.down.pixel_step;
  const int64_t dw_row_floats = column.down.weight_step;
  const float* x = column.x + (tap * x_row_floats) + channel;
  const float* dy = column.dy + channel;
  float* dw = column.dw + (tap * dw_row_floats) + channel;
  std::array<Value, Vectors * Taps> sums;
  each_sum([&](int64_t i, int64_t t, int64_t c) {
    sums[i] = load_as<Value>(dw + (t * dw_row_floats) + c);
  });
  for (int64_t pixel = 0; pixel < column.pixels; ++pixel) {
    each_sum([&](int64_t i, int64_t t, int64_t c) {
      sums[i] = multiply_add(load_as<Value>(x + (pixel * column.x_step) + (t * x_row_floats) + c),
                             load_as<Value>(dy + (pixel * column.dy_step) + c), sums[i]);
    });
  }
  each_sum([&](int64_t i, int64_t t, int64_t c) {
    store_at(dw + (t * dw_row_floats) + c, sums[i] + 0.0F);
  });
}

/// Covers the channels from `channel` on with whole blocks, and returns the first channel left.
template <typename Value, int64_t Vectors>
[[gnu::flatten]] int64_t add_to_column(const TapColumn column, int64_t channel, int64_t end) {
  constexpr int64_t width = Vectors * floats_in<Value>;
  for (; channel + width <= end; channel += width) {
    column.prefetchers->advance();
    int64_t tap = 0;
    for (; tap + 3 <= column.down.count; tap += 3)
      add_to_taps<Value, Vectors, 3>(column, tap, channel);
    if (tap + 2 == column.down.count) add_to_taps<Value, Vectors, 2>(column, tap, channel);
    if (tap + 1 == column.down.count) add_to_taps<Value, Vectors, 1>(column, tap, channel);
  }
  return channel;
}

/// Adds the contribution of output row `index`, counted across images, to the weight gradients of
/// the channels [begin, end).
void add_row_to_weights(const Window& w, ConstFloats x, const ConvolutionGradients& gradients,
                        int64_t index, int64_t begin, int64_t end) {
  const WindowAxis& across = w.across;
  const int64_t row_floats = across.length * w.channels;
  const int64_t weight_row_floats = across.size * w.channels;
  const TapsInside rows = taps_inside(w.down, index % w.down.positions());
  const int64_t top =
      (index / w.down.positions() * w.image_floats()) + (rows.first_pixel * row_floats);
  const int64_t dy_row_floats = across.positions() * w.channels;
  const int64_t calls = across.size * ceil_div(w.channels, cache_line_floats);
  Prefetchers prefetchers;
  if (end - begin == w.channels) {  // A thread with only some channels would fetch the others' too.
    prefetchers = {new_input_rows(w, x, index + 1, calls),
                   {gradients.output, (index + 1) * dy_row_floats, dy_row_floats, calls}};
  }
  for (int64_t tap = 0; tap < across.size && rows.count > 0; ++tap) {
    const int64_t shift = across.start(0) + (tap * across.dilation);
    const auto positions_before = [&](int64_t pixel) {
      return std::min(ceil_div(std::max<int64_t>(pixel - shift, 0), across.stride),
                      across.positions());
    };
    const int64_t first = positions_before(0);
    const int64_t pixels = positions_before(across.length) - first;
    if (pixels == 0) continue;
    const TapColumn column{
        .pixels = pixels,
        .x = &x[top + ((shift + (first * across.stride)) * w.channels)],
        .x_step = across.stride * w.channels,
        .dy = &gradients.output[((index * across.positions()) + first) * w.channels],
        .dy_step = w.channels,
        .dw = &gradients.weights[(rows.first_tap * weight_row_floats) + (tap * w.channels)],
        .down = {rows.count, w.down.dilation * row_floats, weight_row_floats},
        .prefetchers = &prefetchers};
    const int64_t after_pairs = add_to_column<Lanes, 2>(column, begin, end);
    add_to_column<float, 1>(column, add_to_column<Lanes, 1>(column, after_pairs, end), end);
  }
}

/// A weight's gradient is summed over all output pixels in order, so threads divide the channels.
void weight_gradient(const Window& w, ConstFloats x, const ConvolutionGradients& gradients) {
  const int64_t pixels = std::ssize(gradients.output) / w.channels;
  fill_zeros(gradients.weights);
  parallel_for(ceil_div(w.channels, cache_line_floats), pixels * cache_line_floats * w.down.size,
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = 0; row < pixels / w.across.positions(); ++row) {
                   add_row_to_weights(w, x, gradients, row, begin * cache_line_floats,
                                      std::min(end * cache_line_floats, w.channels));
                 }
               });
}

}  // namespace
}  // namespace edl::depthwise

namespace edl {

bool is_depthwise(const Convolution& convolution) {
  return convolution.groups > 1 && convolution.groups == convolution.window.channels &&
         convolution.groups == convolution.filters;
}

void convolve_depthwise(const Convolution& convolution, ConstFloats x, Floats y) {
  const Window& w = convolution.window;
  const Epilogue& epilogue = convolution.epilogue;
  const int64_t rows = w.down.positions();
  const int64_t row_floats = w.across.positions() * w.channels;
  parallel_each(std::ssize(y) / row_floats, row_floats * w.down.size, [&](int64_t index) {
    const int64_t calls = ceil_div(row_floats, depthwise::block_floats);
    depthwise::Prefetchers prefetchers{depthwise::new_input_rows(w, x, index + 1, calls),
                                       {y, (index + 1) * row_floats, row_floats, calls}};
    depthwise::convolve_row(convolution, x.data() + (index / rows * w.image_floats()), {w.down},
                            index % rows, {w.across},
                            {.to = &y[index * row_floats],
                             .to_step = w.channels,
                             .bias = epilogue.bias.empty() ? nullptr : epilogue.bias.data(),
                             .floor = relu_floor(epilogue.relu),
                             .prefetchers = &prefetchers});
  });
}

void convolve_depthwise_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                                 const ConvolutionGradients& gradients, Scratch& scratch) {
  // Applies the ReLU's gradient to `gradients.output` in place, and sums the bias's gradient.
  epilogue_backward(y, gradients.output, gradients.bias, scratch);
  if (!gradients.weights.empty()) depthwise::weight_gradient(convolution.window, x, gradients);
  if (!gradients.input.empty()) {
    depthwise::input_gradient(convolution, gradients.output, gradients.input);
  }
}

}  // namespace edl
