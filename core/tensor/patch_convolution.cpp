// A convolution as matrix products, over bands of output rows that are small enough to stay in the
// cache. Output rows are numbered consecutively across all images.
#include <algorithm>

#include "core/tensor/convolution.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

constexpr int64_t band_floats = 96 * int64_t{1024};
/// With fewer rows than this, a product spends its time on reading the weights.
constexpr int64_t least_band_pixels = 512;

class Bands {
 public:
  Bands(const Window& window, const Affine& affine, ConstFloats x)
      : window_(window),
        patch_row_floats_(window.output_width() * affine.weights.rows),
        output_row_floats_(window.output_width() * affine.weights.columns),
        rows_(std::ssize(x) / window.image_floats() * window.output_height()) {
    const int64_t rows = std::max(band_floats / (patch_row_floats_ + output_row_floats_),
                                  ceil_div(least_band_pixels, window.output_width()));
    band_rows_ = ceil_div(rows_, std::max<int64_t>(1, rows_ / (rows * compute_threads())));
  }

  /// Calls `body(first row, rows)`.
  template <typename Body>
  void each(const Body& body) const {
    for (int64_t first = 0; first < rows_; first += band_rows_) {
      body(first, std::min(band_rows_, rows_ - first));
    }
  }

  /// True for a 1×1 window that visits every pixel, where the image is its own matrix of patches.
  [[nodiscard]] bool in_place() const {
    return window_.size == 1 && window_.stride == 1 && window_.padding == 0;
  }

  [[nodiscard]] Floats take_buffer(Scratch& scratch) const {
    return scratch.take(in_place() ? 0 : band_rows_ * patch_row_floats_);
  }

  template <typename Span>
  [[nodiscard]] Span outputs(Span all, int64_t first, int64_t rows) const {
    return all.subspan(first * output_row_floats_, rows * output_row_floats_);
  }

  /// Where a band's patches lie: in `images` itself, or else in `buffer`.
  template <typename Span>
  [[nodiscard]] Span patches(Span images, int64_t first, int64_t rows, Floats buffer) const {
    const int64_t floats = rows * patch_row_floats_;
    return in_place() ? images.subspan(first * patch_row_floats_, floats) : buffer.first(floats);
  }

  void gather(ConstFloats x, int64_t first, int64_t rows, Floats buffer) const {
    if (in_place()) return;
    parallel_each(rows, patch_row_floats_, [&](int64_t row) {
      float* patches = &buffer[row * patch_row_floats_];
      if (window_.padding > 0) std::fill_n(patches, patch_row_floats_, 0.0F);
      each_run(first + row, [&](int64_t in_image, int64_t in_patches, int64_t floats) {
        std::copy_n(&x[in_image], floats, patches + in_patches);
      });
    });
  }

  void scatter_add(ConstFloats buffer, int64_t first, int64_t rows, Floats dx) const {
    if (in_place()) return;
    const int64_t spacing = ceil_div(window_.size, window_.stride);
    parallel_apart(rows, spacing, patch_row_floats_, [&](int64_t row) {
      each_run(first + row, [&](int64_t in_image, int64_t in_patches, int64_t floats) {
        const float* from = &buffer[(row * patch_row_floats_) + in_patches];
        float* to = &dx[in_image];
#pragma omp simd
        for (int64_t i = 0; i < floats; ++i) to[i] += from[i];
      });
    });
  }

 private:
  /// Calls `visit(offset in the images, offset in the row's patches, floats)` for each line of each
  /// window of an output row, leaving out the padding.
  template <typename Visit>
  void each_run(int64_t output_row, const Visit& visit) const {
    const Window w = window_;
    const int64_t image = output_row / w.output_height();
    const int64_t top = w.start(output_row % w.output_height());
    const int64_t first_line = std::max<int64_t>(0, -top);
    const int64_t end_line = std::min(w.size, w.height - top);
    const int64_t columns = w.output_width();
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t left = w.start(column);
      const int64_t skipped = std::max<int64_t>(0, -left);
      const int64_t pixels = std::min(w.size, w.width - left) - skipped;
      for (int64_t line = first_line; line < end_line; ++line) {
        const int64_t in_patches = (((column * w.size) + line) * w.size) + skipped;
        visit(w.offset(image, top + line, left + skipped), in_patches * w.channels,
              pixels * w.channels);
      }
    }
  }

  Window window_;
  int64_t patch_row_floats_;
  int64_t output_row_floats_;
  int64_t rows_;
  int64_t band_rows_ = 1;
};

void forward_by_patches(const Window& window, const Affine& affine, ConstFloats x, Floats y,
                        Scratch& scratch) {
  const Bands bands(window, affine, x);
  const Floats buffer = bands.take_buffer(scratch);
  bands.each([&](int64_t first, int64_t rows) {
    bands.gather(x, first, rows, buffer);
    affine_forward(affine, bands.patches(x, first, rows, buffer), bands.outputs(y, first, rows));
  });
}

void backward_by_patches(const Window& window, const Affine& affine, ConstFloats x, ConstFloats y,
                         const AffineGradients& gradients, Scratch& scratch) {
  const Bands bands(window, affine, x);
  const Floats buffer = bands.take_buffer(scratch);
  const Floats dx = gradients.input;
  if (!bands.in_place()) fill_zeros(dx);
  bands.each([&](int64_t first, int64_t rows) {
    if (!gradients.weights.empty()) bands.gather(x, first, rows, buffer);
    // The patches' gradient may overwrite the patches: the weights' gradient is computed first.
    AffineGradients band = gradients;
    band.output = bands.outputs(gradients.output, first, rows);
    if (!dx.empty()) band.input = bands.patches(dx, first, rows, buffer);
    affine_backward(affine, bands.patches(x, first, rows, buffer), bands.outputs(y, first, rows),
                    band, first == 0 ? Write::replace : Write::add, scratch);
    if (!dx.empty()) bands.scatter_add(buffer, first, rows, dx);
  });
}

}  // namespace

ConvolutionMethod patch_convolution() { return {forward_by_patches, backward_by_patches}; }

}  // namespace edl
