// Images are cut into tiles of 4×4 outputs. In Winograd's basis a tile is 36 points, and the
// convolution is one matrix product per point: [tiles, channels] · [channels, filters]. A few
// images at a time go through all stages, so that each stage finds its input in the cache.
#include <algorithm>

#include "core/tensor/convolution.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/winograd_transforms.h"

namespace edl {
namespace {

using winograd::points;

constexpr int64_t tiles_per_group = 96;

/// One matrix of [rows, columns] per point.
class Planes {
 public:
  /// One extra cache line between planes puts a tile's points in different cache sets.
  Planes(int64_t rows, int64_t columns, Scratch& scratch)
      : columns_(columns),
        stride_(round_up(rows * columns, 32) + 16),
        data_(scratch.take(points * stride_).data()) {}

  [[nodiscard]] float* plane(int64_t point) const { return data_ + (point * stride_); }
  [[nodiscard]] Matrix matrix(int64_t point, int64_t rows) const {
    return {plane(point), rows, columns_};
  }
  [[nodiscard]] winograd::Points row(int64_t index) const {
    return {data_ + (index * columns_), stride_};
  }

 private:
  int64_t columns_;
  int64_t stride_;
  float* data_;
};

/// Moves pixels between the input or output images and their tiles.
class Tiling {
 public:
  Tiling(const Window& window, int64_t filters, int64_t records, Scratch& scratch)
      : input_{window.height,        window.width,          window.channels,
               winograd::input_side, winograd::output_side, window.padding},
        output_{window.output_height(), window.output_width(), filters, winograd::output_side,
                winograd::output_side},
        down_(ceil_div(output_.height, winograd::output_side)),
        across_(ceil_div(output_.width, winograd::output_side)),
        records_(records),
        group_(std::min(records, ceil_div(tiles_per_group * compute_threads(), tiles(1)))),
        zeros_(scratch.take(std::max(window.channels, filters))),
        spill_(scratch.take(group_ * down_ * std::ssize(zeros_))) {
    fill_zeros(zeros_);
    fill_zeros(spill_);
  }

  [[nodiscard]] const Window& input() const { return input_; }
  [[nodiscard]] const Window& output() const { return output_; }
  [[nodiscard]] int64_t tiles(int64_t images) const { return images * down_ * across_; }
  [[nodiscard]] Planes take_planes(const Window& side, Scratch& scratch) const {
    return {tiles(group_), side.channels, scratch};
  }

  /// Calls `body(first image, images)`.
  template <typename Body>
  void each_group(const Body& body) const {
    for (int64_t first = 0; first < records_; first += group_) {
      body(first, std::min(group_, records_ - first));
    }
  }

  using Read = void (*)(const winograd::ConstPixels&, winograd::Points, int64_t);
  void read(const Window& side, ConstFloats images, Read transform, const Planes& planes) const {
    parallel_each(tile_rows(side, images), across_ * points * side.channels, [&](int64_t row) {
      for (int64_t column = 0; column < across_; ++column) {
        prefetch(side, images, (row * across_) + column);
        transform(pixels<const float>(side, images.data(), row, column, zeros_.data()),
                  planes.row((row * across_) + column), side.channels);
      }
    });
  }

  using WriteBack = void (*)(winograd::Points, const winograd::Pixels&, int64_t);
  void write(const Planes& planes, WriteBack transform, const Window& side, Floats images) const {
    const int64_t spacing = ceil_div(side.size, side.stride);
    const int64_t floats = across_ * points * side.channels;
    parallel_apart(tile_rows(side, images), spacing, floats, [&](int64_t row) {
      float* spill = &spill_[row * zeros_.size()];
      for (int64_t column = 0; column < across_; ++column) {
        prefetch(side, images, (row * across_) + column);
        transform(planes.row((row * across_) + column),
                  pixels(side, images.data(), row, column, spill), side.channels);
      }
    });
  }

 private:
  [[nodiscard]] int64_t tile_rows(const Window& side, ConstFloats images) const {
    return std::ssize(images) / side.image_floats() * down_;
  }

  /// Fetches a tile's share of the pixels two rows of tiles ahead. Tiles hop between the rows of an
  /// image, which the CPU's own prefetcher does not follow.
  [[gnu::always_inline]] void prefetch(const Window& side, ConstFloats images, int64_t tile) const {
    const int64_t share = side.image_floats() / tiles(1);
    const int64_t begin = (tile + (2 * across_)) * share;
    const int64_t end = std::min(begin + share, std::ssize(images));
    for (int64_t i = begin; i < end; i += winograd::lanes) __builtin_prefetch(&images[i], 0, 2);
  }

  /// A tile's pixels, with `outside` for those past the image's edge.
  template <typename Float>
  std::array<Float*, points> pixels(const Window& side, Float* images, int64_t tile_row,
                                    int64_t tile_column, Float* outside) const {
    const int64_t image = tile_row / down_;
    const int64_t top = side.start(tile_row % down_);
    const int64_t left = side.start(tile_column);
    const bool inside =
        side.contains(top, left) && side.contains(top + side.size - 1, left + side.size - 1);
    std::array<Float*, points> result;  // NOLINT(*-member-init): only the tile's own are read.
    Float** next = result.data();
    for (int64_t row = top; row < top + side.size; ++row) {
      int64_t offset = side.offset(image, row, left);
      for (int64_t column = left; column < left + side.size; ++column, offset += side.channels) {
        *next++ = inside || side.contains(row, column) ? images + offset : outside;
      }
    }
    return result;
  }

  Window input_;
  Window output_;
  int64_t down_;
  int64_t across_;
  int64_t records_;
  int64_t group_;
  Floats zeros_;  // The value of pixels past the edge.
  Floats spill_;  // Absorbs writes past the edge, with one pixel for each row of tiles.
};

template <typename Span>
Span images_of(Span all, const Window& side, int64_t first, int64_t count) {
  return all.subspan(first * side.image_floats(), count * side.image_floats());
}

/// The nine rows of the weights that belong to one input channel.
template <typename Float>
std::array<Float*, points> taps_of(Float* weights, int64_t channel, const Tiling& tiling) {
  std::array<Float*, points> taps{};
  for (int64_t tap = 0; tap < winograd::filter_side * winograd::filter_side; ++tap) {
    taps[tap] = weights + (((tap * tiling.input().channels) + channel) * tiling.output().channels);
  }
  return taps;
}

Planes transformed_filters(const Affine& affine, const Tiling& tiling, Scratch& scratch) {
  const int64_t filters = tiling.output().channels;
  const Planes planes(tiling.input().channels, filters, scratch);
  parallel_each(tiling.input().channels, points * filters, [&](int64_t channel) {
    winograd::from_filter(taps_of(affine.weights.data, channel, tiling), planes.row(channel),
                          filters);
  });
  return planes;
}

bool window_is_blank(const Window& window, const float* image, int64_t top, int64_t left) {
  for (int64_t row = top; row < top + window.size; ++row) {
    for (int64_t column = left; column < left + window.size; ++column) {
      if (!window.contains(row, column)) continue;
      const float* pixel = image + window.offset(0, row, column);
      for (int64_t i = 0; i < window.channels; i += winograd::lanes) {
        int set = 0;
#pragma omp simd reduction(| : set)
        for (int64_t lane = 0; lane < winograd::lanes; ++lane) set |= pixel[i + lane] != 0 ? 1 : 0;
        if (set != 0) return false;
      }
    }
  }
  return true;
}

/// A window of zeros must give exactly zero, not the rounding noise of its tile: on a black
/// background and with a bias of zero, that noise would decide whether a ReLU passes its gradient.
void clear_blank_windows(const Window& window, int64_t filters, ConstFloats x, Floats y) {
  const int64_t height = window.output_height();
  const int64_t width = window.output_width();
  parallel_each(std::ssize(y) / (width * filters), width * filters, [&](int64_t row) {
    const float* image = &x[row / height * window.image_floats()];
    const int64_t top = window.start(row % height);
    for (int64_t column = 0; column < width; ++column) {
      if (window_is_blank(window, image, top, window.start(column))) {
        std::fill_n(&y[((row * width) + column) * filters], filters, 0.0F);
      }
    }
  });
}

void forward_by_tiles(const Window& window, const Affine& affine, ConstFloats x, Floats y,
                      Scratch& scratch) {
  const int64_t filters = affine.weights.columns;
  const Tiling tiling(window, filters, std::ssize(x) / window.image_floats(), scratch);
  const Planes u = transformed_filters(affine, tiling, scratch);
  const Planes v = tiling.take_planes(tiling.input(), scratch);
  const Planes m = tiling.take_planes(tiling.output(), scratch);

  tiling.each_group([&](int64_t first, int64_t images) {
    const ConstFloats input = images_of(x, tiling.input(), first, images);
    const Floats output = images_of(y, tiling.output(), first, images);
    const int64_t tiles = tiling.tiles(images);
    tiling.read(tiling.input(), input, winograd::from_input, v);
    parallel_each(points, tiles * filters, [&](int64_t p) {
      multiply(v.matrix(p, tiles), u.matrix(p, window.channels), m.plane(p));
    });
    tiling.write(m, winograd::to_output, tiling.output(), output);
    clear_blank_windows(window, filters, input, output);
    apply_bias_and_relu(affine, output);
  });
}

void backward_by_tiles(const Window& window, const Affine& affine, ConstFloats x, ConstFloats y,
                       const AffineGradients& gradients, Scratch& scratch) {
  const int64_t filters = affine.weights.columns;
  const Tiling tiling(window, filters, std::ssize(x) / window.image_floats(), scratch);
  const Planes u = transformed_filters(affine, tiling, scratch);
  const Planes v = tiling.take_planes(tiling.input(), scratch);  // Reused for its own gradient.
  const Planes dm = tiling.take_planes(tiling.output(), scratch);
  const Planes du(window.channels, filters, scratch);
  const bool to_weights = !gradients.weights.empty();
  const bool to_input = !gradients.input.empty();

  tiling.each_group([&](int64_t first, int64_t images) {
    const Write write = first == 0 ? Write::replace : Write::add;
    const int64_t tiles = tiling.tiles(images);
    const Floats dy = images_of(gradients.output, tiling.output(), first, images);
    bias_and_relu_backward(affine, images_of(y, tiling.output(), first, images),
                           {.output = dy, .bias = gradients.bias}, write, scratch);
    tiling.read(tiling.output(), dy, winograd::from_output_gradient, dm);
    if (to_weights) {
      tiling.read(tiling.input(), images_of(x, window, first, images), winograd::from_input, v);
    }
    parallel_each(points, tiles * filters, [&](int64_t p) {
      if (to_weights) multiply(v.matrix(p, tiles).t(), dm.matrix(p, tiles), du.plane(p), write);
      if (to_input) multiply(dm.matrix(p, tiles), u.matrix(p, window.channels).t(), v.plane(p));
    });
    if (!to_input) return;
    const Floats dx = images_of(gradients.input, window, first, images);
    fill_zeros(dx);
    tiling.write(v, winograd::add_to_input_gradient, tiling.input(), dx);
  });

  if (!to_weights) return;
  parallel_each(window.channels, points * filters, [&](int64_t channel) {
    winograd::to_filter_gradient(du.row(channel),
                                 taps_of(gradients.weights.data(), channel, tiling), filters);
  });
}

}  // namespace

ConvolutionMethod winograd_convolution() { return {forward_by_tiles, backward_by_tiles}; }

bool suits_winograd(const Window& window, int64_t filters) {
  // On smaller images, transforming the filters costs what the products save.
  constexpr int64_t least_side = 8;
  return window.size == winograd::filter_side && window.stride == 1 &&
         window.channels % winograd::lanes == 0 && filters % winograd::lanes == 0 &&
         std::min(window.output_height(), window.output_width()) >= least_side;
}

}  // namespace edl
