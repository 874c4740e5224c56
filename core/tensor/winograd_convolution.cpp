// A 3×3 convolution by Winograd's method, forward and backward.
//
// Images are cut into tiles of 4×4 outputs. In Winograd's basis a tile is 36 points, and the
// convolution is one matrix product per point: [tiles, channels] · [channels, filters]. A few rows
// of tiles at a time go through all stages, so that each stage finds its input in the cache. Sums
// over tiles are added in the order of the tiles, so the size of these groups changes no result.
// The number of channels and of filters is a multiple of `lanes`, the floats in a cache line.
// The epilogue is the bias and the ReLU that may follow the convolution.
#include <algorithm>
#include <bit>

#include "core/tensor/convolution_methods.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/product.h"
#include "core/tensor/product_kernels.h"
#include "core/tensor/winograd_tiling.h"

namespace edl::winograd {
namespace {

constexpr int64_t taps = filter_side * filter_side;
/// In a transformed tile of the output's gradient, this point is the plain sum of the tile's
/// pixels, which the bias's gradient needs.
constexpr int64_t sum_point = input_side + 1;

/// One matrix of [rows, columns] per point.
class Planes {
 public:
  /// Planes are an odd number of cache lines (of 16 floats) apart, which puts a tile's points in
  /// different cache sets.
  Planes(int64_t rows, int64_t columns, Scratch& scratch)
      : columns_(columns),
        stride_(round_up(rows * columns, 32) + 16),
        data_(scratch.take(points * stride_).data()) {}

  [[nodiscard]] float* plane(int64_t point) const { return data_ + (point * stride_); }
  [[nodiscard]] Matrix matrix(int64_t point, int64_t rows) const {
    return {plane(point), rows, columns_};
  }
  [[nodiscard]] Points row(int64_t index, int64_t first_column = 0) const {
    return {data_ + (index * columns_) + first_column, stride_};
  }

 private:
  int64_t columns_;
  int64_t stride_;
  float* data_;
};

/// A matrix product by the dense method. Transformed values are too rarely zero for a sparse one.
void multiply_points(const Matrix& left, const Matrix& right, float* result,
                     Write write = Write::replace) {
  products::compute(products::product_of(left, right, result, {}, write), products::Method::dense);
}

/// Points to row `row` of each tap (filter position) in `weights`, shaped [taps, rows, columns].
template <typename Float>
std::array<Float*, points> taps_of(Float* weights, int64_t row, int64_t rows, int64_t columns) {
  std::array<Float*, points> result{};
  for (int64_t tap = 0; tap < taps; ++tap) result[tap] = weights + (((tap * rows) + row) * columns);
  return result;
}

bool pixel_is_blank(const float* pixel, int64_t channels) {
  for (int64_t i = 0; i < channels; i += lanes) {
    int set = 0;
#pragma omp simd reduction(| : set)
    for (int64_t lane = 0; lane < lanes; ++lane) set |= pixel[i + lane] != 0 ? 1 : 0;
    if (set != 0) return false;
  }
  return true;
}

/// One call of a convolution, forward or backward. Its memory is borrowed from `scratch`.
class Pass {
 public:
  Pass(const Convolution& convolution, int64_t output_floats, Scratch& scratch)
      : convolution_(convolution),
        scratch_(scratch),
        channels_(convolution.window.channels),
        filters_(convolution.filters),
        input_(Tiling::of_input(convolution.window)),
        output_(Tiling::of_output(convolution.window, filters_)),
        rows_(output_floats / (convolution.window.output_pixels() * filters_) *
              input_.rows_per_image()),
        group_rows_(products::block_length(rows_, most_group_rows(), /*unit=*/1)),
        u_(channels_, filters_, scratch),
        v_(group_rows_ * input_.columns(), channels_, scratch),
        m_(group_rows_ * input_.columns(), filters_, scratch),
        most_channels_(std::max(channels_, filters_)),
        zeros_(scratch.take((1 + group_rows_) * most_channels_)) {
    fill_zeros(zeros_);
  }
  ~Pass() {
    // `u_`, `v_`, `m_` and `zeros_` each took one block of scratch memory.
    for (int block = 0; block < 4; ++block) scratch_.give_back();
  }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  void forward(ConstFloats x, Floats y) {
    transform_filters(convolution_.weights.data(), channels_, filters_);
    for (first_ = 0; first_ < rows_; first_ += group_rows_) {
      read(input_, x, transforms_.from_input, v_);
      each_point([&](int64_t p) {
        multiply_points(v_.matrix(p, tiles()), u_.matrix(p, channels_), m_.plane(p));
      });
      parallel_each(rows(), input_.columns() * points * filters_,
                    [&](int64_t row) { write_outputs(row, x, y); });
    }
  }

  /// `y` is the forward output if a ReLU is fused into the convolution, and is empty otherwise.
  void backward(ConstFloats x, ConstFloats y, const ConvolutionGradients& gradients) {
    const Planes du(channels_, filters_, scratch_);  // The transformed filters' gradient.
    const bool to_weights = !gradients.weights.empty();
    const bool to_input = !gradients.input.empty();
    if (to_input) transform_transposed_filters(du.plane(0));
    for (first_ = 0; first_ < rows_; first_ += group_rows_) {
      const Write write = first_ == 0 ? Write::replace : Write::add;
      if (!y.empty()) {
        epilogue_backward(newly_reached(output_, y), newly_reached(output_, gradients.output),
                          /*bias_gradient=*/{}, scratch_);
      }
      read(output_, gradients.output, transforms_.from_output_gradient, m_);
      if (!gradients.bias.empty()) {
        const float one = 1;
        // Strides of 0 make `one` a row of ones, so the product sums over the tiles.
        multiply_points({&one, 1, tiles(), 0, 0}, m_.matrix(sum_point, tiles()),
                        gradients.bias.data(), write);
      }
      if (to_weights) read(input_, x, transforms_.from_input, v_);
      each_point([&](int64_t p) {
        const Matrix dm = m_.matrix(p, tiles());
        if (to_weights) multiply_points(v_.matrix(p, tiles()).t(), dm, du.plane(p), write);
        if (to_input) multiply_points(dm, {u_.plane(p), filters_, channels_}, v_.plane(p));
      });
      if (to_input) add_input_gradient(gradients.input);
    }
    parallel_each(to_weights ? channels_ : 0, points * filters_, [&](int64_t channel) {
      transforms_.to_filter_gradient(
          du.row(channel), taps_of(gradients.weights.data(), channel, channels_, filters_),
          filters_);
    });
    scratch_.give_back();
  }

 private:
  /// The most rows of tiles in a group. Large weights do not stay in the cache anyway, so they get
  /// larger groups, which spread the cost of reading them over more tiles.
  [[nodiscard]] int64_t most_group_rows() const {
    const int64_t tiles = channels_ * filters_ <= 64 * int64_t{64} ? 48 : 96;
    return ceil_div(tiles * compute_threads(), input_.columns());
  }
  /// The rows of tiles in the current group.
  [[nodiscard]] int64_t rows() const { return std::min(group_rows_, rows_ - first_); }
  [[nodiscard]] int64_t tiles() const { return rows() * input_.columns(); }

  /// The part of the images that the current group of tiles touches, and no earlier group did.
  template <typename Span>
  [[nodiscard]] Span newly_reached(const Tiling& tiling, Span images) const {
    return images.first(tiling.floats_reached(first_ + rows()))
        .subspan(tiling.floats_reached(first_));
  }

  /// A dummy pixel, which absorbs what one row of tiles writes past the image's edge.
  [[nodiscard]] float* spill(int64_t row) const { return &zeros_[(1 + row) * most_channels_]; }

  template <typename Body>
  void each_point(const Body& body) const {
    parallel_each(points, tiles() * filters_, body);
  }

  void transform_filters(const float* weights, int64_t rows, int64_t columns) const {
    parallel_each(rows, points * columns, [&](int64_t row) {
      transforms_.from_filter(taps_of(weights, row, rows, columns), u_.row(0, row * columns),
                              columns);
    });
  }

  /// Fills `u_` transposed, as [filters, channels], so that no group's product has to transpose it.
  void transform_transposed_filters(float* buffer) const {
    const int64_t floats = channels_ * filters_;
    parallel_each(taps, floats, [&](int64_t tap) {
      copy_matrix(Matrix{&convolution_.weights[tap * floats], channels_, filters_}.t(),
                  buffer + (tap * floats), channels_);
    });
    transform_filters(buffer, filters_, channels_);
  }

  /// Transforms the current group's tiles of `images` into `planes`.
  void read(const Tiling& tiling, ConstFloats images, Transforms::From transform,
            const Planes& planes) const {
    parallel_each(rows(), tiling.columns() * points * tiling.channels(), [&](int64_t row) {
      for (int64_t column = 0; column < tiling.columns(); ++column) {
        tiling.prefetch(images, first_ + row, column);
        transform(tiling.pixels<const float>(images.data(), first_ + row, column, zeros_.data()),
                  planes.row((row * tiling.columns()) + column), tiling.channels());
      }
    });
  }

  void write_outputs(int64_t row, ConstFloats x, Floats y) const {
    const Epilogue& epilogue = convolution_.epilogue;
    const float* bias = epilogue.bias.empty() ? zeros_.data() : epilogue.bias.data();
    // The least output: 0 under a ReLU, and otherwise no bound.
    const float floor = relu_floor(epilogue.relu);
    for (int64_t column = 0; column < output_.columns(); ++column) {
      output_.prefetch(y, first_ + row, column);
      const Pixels outputs = output_.pixels(y.data(), first_ + row, column, spill(row));
      transforms_.to_output(m_.row((row * output_.columns()) + column), outputs, filters_, bias,
                            floor);
      const ConstPixels inputs =
          input_.pixels<const float>(x.data(), first_ + row, column, zeros_.data());
      for (uint32_t blank = blank_windows(inputs); blank != 0; blank &= blank - 1) {
        float* pixel = outputs[std::countr_zero(blank)];
#pragma omp simd
        for (int64_t i = 0; i < filters_; ++i) pixel[i] = at_least(bias[i] + 0.0F, floor);
      }
    }
  }

  /// Returns a bit for each of a tile's outputs whose 3×3 window holds only zeros. Such an output
  /// must be exactly the bias, without the rounding noise of its tile: on a black background and
  /// with a bias of zero, that noise would decide whether a ReLU passes its gradient.
  [[nodiscard]] uint32_t blank_windows(const ConstPixels& inputs) const {
    const auto is_blank = [&](int64_t y, int64_t x) {
      return pixel_is_blank(inputs[(y * input_side) + x], channels_);
    };
    // Each window holds one of the four central pixels of the 6×6 input tile.
    if (!is_blank(2, 2) && !is_blank(2, 3) && !is_blank(3, 2) && !is_blank(3, 3)) return 0;
    uint64_t filled = 0;
    for (int64_t i = 0; i < points; ++i) {
      filled |= uint64_t{pixel_is_blank(inputs[i], channels_) ? 0U : 1U} << i;
    }
    constexpr uint64_t first_window = 0b000111'000111'000111;
    uint32_t blank = 0;
    for (int64_t i = 0; i < output_side * output_side; ++i) {
      const int64_t corner = (i / output_side * input_side) + (i % output_side);
      if ((filled & (first_window << corner)) == 0) blank |= 1U << i;
    }
    return blank;
  }

  /// Input tiles overlap, and each pixel must sum their gradients in the order of the tiles. So the
  /// threads divide the work by image and by channel, and not by tile.
  void add_input_gradient(Floats dx) const {
    fill_zeros(newly_reached(input_, dx));
    const int64_t height = input_.rows_per_image();
    const int64_t first_image = first_ / height;
    const int64_t images = ceil_div(first_ + rows(), height) - first_image;
    const int64_t width = round_up(ceil_div(channels_, ceil_div(compute_threads(), images)), lanes);
    const int64_t slices = ceil_div(channels_, width);
    parallel_each(images * slices, tiles() / images * points * width, [&](int64_t item) {
      const int64_t image = first_image + (item / slices);
      const int64_t channel = item % slices * width;
      const int64_t end = std::min((image + 1) * height - first_, rows());
      for (int64_t row = std::max<int64_t>(0, (image * height) - first_); row < end; ++row) {
        for (int64_t column = 0; column < input_.columns(); ++column) {
          transforms_.add_to_input_gradient(
              v_.row((row * input_.columns()) + column, channel),
              input_.pixels(dx.data() + channel, first_ + row, column, spill(row) + channel),
              std::min(width, channels_ - channel));
        }
      }
    });
  }

  const Transforms& transforms_ = products::kernels().winograd;
  const Convolution& convolution_;
  Scratch& scratch_;
  int64_t channels_;
  int64_t filters_;
  Tiling input_;
  Tiling output_;
  int64_t rows_;  // The number of rows of tiles, over all images.
  int64_t group_rows_;
  int64_t first_ = 0;  // The first row of tiles in the current group.
  Planes u_;           // The transformed filters.
  Planes v_;           // The transformed inputs, and then their gradient.
  Planes m_;           // The transformed outputs, or their gradient.
  int64_t most_channels_;
  Floats zeros_;  // The zero pixel that is read past the edge, followed by the pixels of `spill`.
};

}  // namespace
}  // namespace edl::winograd

namespace edl {

bool suits_winograd(const Convolution& convolution) {
  const auto suits = [](const WindowAxis& axis) {
    // On smaller images, transforming the filters costs what the products save.
    constexpr int64_t least_side = 8;
    return axis.size == winograd::filter_side && axis.stride == 1 && axis.dilation == 1 &&
           axis.positions() >= least_side;
  };
  const Window& window = convolution.window;
  return convolution.groups == 1 && suits(window.down) && suits(window.across) &&
         window.image_floats() > 0 && window.channels % winograd::lanes == 0 &&
         convolution.filters % winograd::lanes == 0;
}

void convolve_winograd(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch) {
  winograd::Pass(convolution, std::ssize(y), scratch).forward(x, y);
}

void convolve_winograd_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                                const ConvolutionGradients& gradients, Scratch& scratch) {
  winograd::Pass(convolution, std::ssize(gradients.output), scratch).backward(x, y, gradients);
}

}  // namespace edl
