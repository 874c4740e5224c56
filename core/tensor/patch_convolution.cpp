// A convolution as an implicit im2col: the matrix product of [output pixels, taps × channels] and
// the weights. A tap is one position in the filter's window. The product reads the windows in
// place, so images are copied only to add padding, a band of rows at a time.
// A window's axes are `down` and `across`. Each has a `length` in input pixels, a `size` in taps,
// and `positions()` output pixels. The epilogue is the bias and ReLU after the sum.
#include <algorithm>

#include "core/base/shape.h"
#include "core/tensor/convolution_methods.h"
#include "core/tensor/parallel.h"
#include "core/tensor/product.h"
#include "core/tensor/window_taps.h"

namespace edl {
namespace {

using products::Offsets;
using products::Product;

/// A band: the windows of some whole images, or of some output rows of one image.
struct PatchBand {
  int64_t first_image = 0;
  int64_t images = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  const float* data = nullptr;  // The first tap of the first window.
  int64_t line_floats = 0;      // A line is one row of input pixels, with any padding.
  int64_t image_floats = 0;

  [[nodiscard]] int64_t pixels() const { return images * rows * columns; }
  [[nodiscard]] int64_t first_pixel(const Window& window) const {
    return (first_image * window.output_pixels()) + (first_row * columns);
  }

  /// [pixels, taps × channels], for `channels` of each pixel from `first_channel` on. The
  /// matrix's row and column offsets come from nested loops of {count, step}, the innermost first.
  [[nodiscard]] products::Factor patches(const Window& w, int64_t first_channel,
                                         int64_t channels) const {
    return {data + first_channel,
            Offsets::nested({{columns, w.across.stride * w.channels},
                             {rows, w.down.stride * line_floats},
                             {images, image_floats}}),
            Offsets::nested({{channels, 1},
                             {w.across.size, w.across.dilation * w.channels},
                             {w.down.size, w.down.dilation * line_floats}})};
  }
};

/// The number of input pixels that `positions` consecutive windows span along `axis`.
int64_t pixels_under(const WindowAxis& axis, int64_t positions) {
  return ((positions - 1) * axis.stride) + axis.dilated_size();
}

bool reads_padding(const WindowAxis& axis) {
  return axis.padding_before > 0 ||
         axis.start(0) + pixels_under(axis, axis.positions()) > axis.length;
}

void copy_with_padding(const Window& w, const float* x, const PatchBand& band, float* padded) {
  const int64_t lines = pixels_under(w.down, band.rows);
  const int64_t left =
      std::clamp<int64_t>(w.across.padding_before * w.channels, 0, band.line_floats);
  const int64_t skipped = std::max<int64_t>(0, -w.across.padding_before) * w.channels;
  const int64_t image_line = w.across.length * w.channels;
  const int64_t copied = std::clamp<int64_t>(image_line - skipped, 0, band.line_floats - left);
  parallel_each(band.images * lines, band.line_floats, [&](int64_t line) {
    float* to = padded + (line * band.line_floats);
    float* const end = to + band.line_floats;
    const int64_t row = w.down.start(band.first_row) + (line % lines);
    if (row >= 0 && row < w.down.length && copied > 0) {
      const float* image = x + ((band.first_image + (line / lines)) * w.image_floats());
      to = std::copy_n(image + (row * image_line) + skipped, copied, std::fill_n(to, left, 0.0F));
    }
    std::fill(to, end, 0.0F);
  });
}

/// Calls `body(band)` in the order of the output pixels. Band sizes change no sum's order, so
/// they may depend on the thread count. Negative padding in the window crops the images.
template <typename Body>
void each_patch_band(const Window& w, const float* x, int64_t records, Scratch& scratch,
                     const Body& body) {
  const int64_t rows = w.down.positions();
  const int64_t columns = w.across.positions();
  if (!reads_padding(w.down) && !reads_padding(w.across)) {
    const int64_t line = w.across.length * w.channels;
    const float* first = x + (w.down.start(0) * line) + (w.across.start(0) * w.channels);
    body(PatchBand{0, records, 0, rows, columns, first, line, w.image_floats()});
    return;
  }
  // A band should stay in the cache, yet have enough pixels to be worth reading the weights for.
  constexpr int64_t band_floats = 64 * int64_t{1024};
  constexpr int64_t least_band_pixels = 512;
  const int64_t line = pixels_under(w.across, columns) * w.channels;
  const int64_t most_rows =
      compute_threads() * std::max(band_floats / std::max<int64_t>(1, line * w.down.stride),
                                   ceil_div(least_band_pixels, columns));
  // `block_length` cuts a length into blocks of about equal size, none above the given limit.
  const int64_t band_rows = products::block_length(rows, most_rows, /*unit=*/1);
  const int64_t images = products::block_length(records, std::max<int64_t>(1, most_rows / rows), 1);
  float* padded = scratch.take(images * pixels_under(w.down, band_rows) * line).data();
  for (int64_t image = 0; image < records; image += images) {
    for (int64_t row = 0; row < rows; row += band_rows) {
      PatchBand band{image,   std::min(images, records - image),
                     row,     std::min(band_rows, rows - row),
                     columns, padded,
                     line};
      band.image_floats = pixels_under(w.down, band.rows) * line;
      copy_with_padding(w, x, band, padded);
      body(band);
    }
  }
  scratch.give_back();
}

/// A grouped convolution is one matrix product for each group of channels and filters.
struct FilterGroups {
  explicit FilterGroups(const Convolution& c)
      : operand_format(c.terms),
        count(c.groups),
        channels(c.window.channels / c.groups),
        filters(c.filters / c.groups),
        weight_rows(c.window.down.size * c.window.across.size * channels) {}

  /// Computes the Product that `product_for(group)` returns, for each group.
  template <typename ProductFor>
  void compute(int64_t pixels, const ProductFor& product_for) const {
    const auto compute_one = [&](int64_t group) {
      Product product = product_for(group);
      product.operand_format = operand_format;
      products::compute(product);
    };
    if (count >= compute_threads()) {
      parallel_each(count, pixels * (weight_rows + filters), compute_one);
    } else {
      for (int64_t group = 0; group < count; ++group) compute_one(group);
    }
  }

  OperandFormat operand_format;  // Whether each 32 bits hold a float or two bfloat16 numbers.
  int64_t count;
  int64_t channels;  // Of one group.
  int64_t filters;   // Of one group.
  int64_t weight_rows;
};

void patches_weight_gradient(const Convolution& c, const float* x, int64_t records,
                             const ConvolutionGradients& gradients, Scratch& scratch) {
  const FilterGroups groups(c);
  const int64_t filters = groups.filters;
  each_patch_band(c.window, x, records, scratch, [&](const PatchBand& band) {
    const int64_t first = band.first_pixel(c.window);
    groups.compute(band.pixels(), [&](int64_t group) {
      return Product{
          .rows = groups.weight_rows,
          .depth = band.pixels(),
          .columns = filters,
          .a = band.patches(c.window, group * groups.channels, groups.channels).t(),
          .b = {&gradients.output[(first * c.filters) + (group * filters)], Offsets(c.filters)},
          .result = &gradients.weights[group * filters],
          .result_rows = Offsets(c.filters),
          .write = first == 0 ? Write::replace : Write::add};
    });
  });
}

/// Writes the gradient of the input pixels of one stride phase: those with the same row and column
/// modulo the strides. They meet the same taps, so their gradient is a convolution of the output's
/// gradient with those taps, reversed. Along each axis, the phase starts at pixel `first`, its taps
/// run down from `last_tap` by `tap_step`, and its `window` slides over the output's gradient.
void phase_input_gradient(const Convolution& c, const StridePhase& down, const StridePhase& across,
                          const ConvolutionGradients& gradients, Scratch& scratch) {
  const FilterGroups groups(c);
  const Window& input = c.window;
  const Window window{down.window, across.window, c.filters};
  const int64_t tap_floats = groups.channels * c.filters;
  const int64_t line = input.across.length * input.channels;
  const float* weights =
      &c.weights[((down.last_tap * input.across.size) + across.last_tap) * tap_floats];
  const Offsets depth_offsets =
      Offsets::nested({{groups.filters, 1},
                       {window.across.size, -across.tap_step * tap_floats},
                       {window.down.size, -down.tap_step * input.across.size * tap_floats}});
  const int64_t records = std::ssize(gradients.output) / window.image_floats();
  each_patch_band(window, gradients.output.data(), records, scratch, [&](const PatchBand& band) {
    float* dx = &gradients.input[(band.first_image * input.image_floats()) +
                                 ((down.first + (band.first_row * input.down.stride)) * line) +
                                 (across.first * input.channels)];
    groups.compute(band.pixels(), [&](int64_t group) {
      return Product{
          .rows = band.pixels(),
          .depth = window.down.size * window.across.size * groups.filters,
          .columns = groups.channels,
          .a = band.patches(window, group * groups.filters, groups.filters),
          .b = {weights + (group * groups.filters), depth_offsets, Offsets(c.filters)},
          .result = dx + (group * groups.channels),
          .result_rows = Offsets::nested({{band.columns, input.across.stride * input.channels},
                                          {band.rows, input.down.stride * line},
                                          {band.images, input.image_floats()}})};
    });
  });
}

}  // namespace

void convolve_patches(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch) {
  const Convolution& c = convolution;
  const FilterGroups groups(c);
  const int64_t filters = groups.filters;
  const int64_t records = std::ssize(y) / (c.window.output_pixels() * c.filters);
  each_patch_band(c.window, x.data(), records, scratch, [&](const PatchBand& band) {
    groups.compute(band.pixels(), [&](int64_t group) {
      Epilogue epilogue = c.epilogue;
      if (!epilogue.bias.empty()) epilogue.bias = epilogue.bias.subspan(group * filters, filters);
      return Product{.rows = band.pixels(),
                     .depth = groups.weight_rows,
                     .columns = filters,
                     .a = band.patches(c.window, group * groups.channels, groups.channels),
                     .b = {c.weights.data() + (group * filters), Offsets(c.filters)},
                     .result = &y[(band.first_pixel(c.window) * c.filters) + (group * filters)],
                     .result_rows = Offsets(c.filters),
                     .epilogue = epilogue};
    });
  });
}

void convolve_patches_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                               const ConvolutionGradients& gradients, Scratch& scratch) {
  const Window& w = convolution.window;
  epilogue_backward(y, gradients.output, gradients.bias, scratch);
  if (!gradients.weights.empty()) {
    const int64_t records =
        std::ssize(gradients.output) / (w.output_pixels() * convolution.filters);
    patches_weight_gradient(convolution, x.data(), records, gradients, scratch);
  }
  if (gradients.input.empty()) return;
  for (int64_t row = 0; row < std::min(w.down.stride, w.down.length); ++row) {
    for (int64_t column = 0; column < std::min(w.across.stride, w.across.length); ++column) {
      phase_input_gradient(convolution, {w.down, row}, {w.across, column}, gradients, scratch);
    }
  }
}

}  // namespace edl
