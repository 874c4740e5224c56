// CPU kernels for batch normalisation of a [rows, width] matrix, with a column for each channel.
#include <array>
#include <utility>

#include "core/tensor/bfloat16.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/normalization.h"

namespace edl {
namespace {

/// The normalisation and its activation work on pieces of this many floats, which fit the L1 cache.
constexpr int64_t piece_floats = 1024;

float inverse_deviation(const BatchNormalization& norm, int64_t column) {
  return 1 / std::sqrt(norm.variance[column] + norm.epsilon);
}

/// Each column's weight / standard deviation, in a block of `scratch` that the caller gives back.
ConstFloats take_scales(const BatchNormalization& norm, Scratch& scratch) {
  const int64_t width = std::ssize(norm.mean);
  const Floats scales = scratch.take(width);
#pragma omp simd
  for (int64_t c = 0; c < width; ++c) scales[c] = norm.weight[c] * inverse_deviation(norm, c);
  return scales;
}

/// Fills `piece` with the normalised floats of `x` from index `first` on. Applies the activation
/// only if it is a ReLU.
void normalize_piece(const BatchNormalization& norm, const float* scales, ConstFloats x,
                     int64_t first, Floats piece) {
  const int64_t width = std::ssize(norm.mean);
  const float floor = relu_floor(norm.activation == Function::relu);  // 0, or else -infinity.
  const float* means = norm.mean.data();
  const float* shifts = norm.bias.data();
  int64_t column = first % width;
  for (int64_t done = 0; done < std::ssize(piece); done += width - std::exchange(column, 0)) {
    const int64_t count = std::min(width - column, std::ssize(piece) - done);
    const float* from = &x[first + done];
    float* to = &piece[done];
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      const int64_t c = column + i;
      to[i] = at_least(std::fma(from[i] - means[c], scales[c], shifts[c]), floor);
    }
  }
}

/// Backpropagates the floats [begin, end) of `gradient` through the activation, in place.
void activation_backward(const BatchNormalization& norm, const float* scales, ConstFloats x,
                         int64_t begin, int64_t end, Floats gradient) {
  std::array<float, piece_floats> buffer;
  for (int64_t first = begin; first < end; first += piece_floats) {
    const Floats normalized = Floats(buffer).first(std::min(piece_floats, end - first));
    const Floats dy = gradient.subspan(first, normalized.size());
    normalize_piece(norm, scales, x, first, normalized);
    function_backward(*norm.activation, normalized, dy, dy);
  }
}

/// Backpropagates `gradient` (dy) through the activation in place, and then sums over the rows:
/// sums = [Σ dy, Σ dy (x - mean)].
void sum_column_gradients(const BatchNormalization& norm, const float* scales, ConstFloats input,
                          Floats gradient, Floats sums, Scratch& scratch) {
  const int64_t width = std::ssize(norm.mean);
  fill_zeros(sums);
  const auto add_rows = [&](int64_t begin, int64_t end, float* partial) {
    const float* means = norm.mean.data();
    const float* shifts = norm.bias.data();
    const bool relu = norm.activation == Function::relu;
    const int64_t piece_rows = ceil_div(piece_floats / 2, width);
    for (int64_t row = begin, next_piece = begin; row < end; ++row) {
      const float* x = &input[row * width];
      float* dy = &gradient[row * width];
      if (norm.activation && !relu && row == next_piece) {
        next_piece = std::min(row + piece_rows, end);
        activation_backward(norm, scales, input, row * width, next_piece * width, gradient);
      } else if (relu) {
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) {
          dy[c] = relu_gradient(std::fma(x[c] - means[c], scales[c], shifts[c]), dy[c]);
        }
      }
#pragma omp simd
      for (int64_t c = 0; c < width; ++c) {
        partial[c] += dy[c];
        partial[width + c] = std::fma(dy[c], x[c] - means[c], partial[width + c]);
      }
    }
  };
  sum_over_rows(std::ssize(input) / width, sums, scratch, add_rows);
}

/// dx = scale (dy - offset - slope (x - mean)), where `terms` is [offsets, slopes].
void write_input_gradient(const BatchNormalization& norm, const float* scales, ConstFloats terms,
                          ConstFloats input, const NormalizationGradients& gradients) {
  const int64_t width = std::ssize(norm.mean);
  parallel_for(std::ssize(gradients.input) / width, width, [&](int64_t begin, int64_t end) {
    const float* means = norm.mean.data();
    const float* offsets = terms.data();
    const float* slopes = offsets + width;
    for (int64_t row = begin; row < end; ++row) {
      const float* x = &input[row * width];
      const float* dy = &gradients.output[row * width];
      float* dx = &gradients.input[row * width];
#pragma omp simd
      for (int64_t c = 0; c < width; ++c) {
        dx[c] = scales[c] * std::fma(slopes[c], means[c] - x[c], dy[c] - offsets[c]);
      }
    }
  });
}

}  // namespace

/// Computes each column's mean and variance in one pass. To avoid cancellation, it centres the
/// values on the mean of a few sampled rows.
void measure_columns(ConstFloats x, Floats mean, Floats variance, Scratch& scratch) {
  fill_zeros(mean);
  if (x.empty()) {
    fill_zeros(variance);
    return;
  }
  const int64_t width = std::ssize(mean);
  const int64_t rows = std::ssize(x) / width;
  const int64_t sampled = std::min<int64_t>(rows, 16);
  for (int64_t i = 0; i < sampled; ++i) {
    const int64_t row = i * (rows - 1) / std::max<int64_t>(sampled - 1, 1);
    add_scaled(&x[row * width], /*factor=*/1, width, mean.data());
  }
  map_floats(mean, [=](float sum) { return sum / static_cast<float>(sampled); }, mean);

  const Floats sums = scratch.take(2 * width);
  fill_zeros(sums);
  sum_over_rows(rows, sums, scratch, [&](int64_t begin, int64_t end, float* partial) {
    const float* centres = mean.data();
    for (int64_t row = begin; row < end; ++row) {
      const float* from = &x[row * width];
#pragma omp simd
      for (int64_t c = 0; c < width; ++c) {
        const float difference = from[c] - centres[c];
        partial[c] += difference;
        partial[width + c] = std::fma(difference, difference, partial[width + c]);
      }
    }
  });
  const auto count = static_cast<float>(rows);
#pragma omp simd
  for (int64_t c = 0; c < width; ++c) {
    const float offset = sums[c] / count;
    mean[c] += offset;
    variance[c] = rectified(std::fma(-offset, offset, sums[width + c] / count));
  }
  scratch.give_back();
}

void batch_norm(const BatchNormalization& norm, ConstFloats x, const Tensor& y, Scratch& scratch) {
  if (x.empty()) return;
  const float* scales = take_scales(norm, scratch).data();
  const bool is_bfloat16 = y.type == ElementType::bfloat16;
  parallel_for(std::ssize(x), /*floats_each=*/1, [&](int64_t begin, int64_t end) {
    std::array<float, piece_floats> buffer;
    for (int64_t first = begin; first < end; first += piece_floats) {
      const Floats piece(is_bfloat16 ? buffer.data() : reinterpret_cast<float*>(y.data) + first,
                         std::min(piece_floats, end - first));
      normalize_piece(norm, scales, x, first, piece);
      if (norm.activation && norm.activation != Function::relu)
        apply_function(*norm.activation, piece, piece);
      if (is_bfloat16) round_to_bfloat16(piece, reinterpret_cast<uint16_t*>(y.data) + first);
    }
  });
  scratch.give_back();
}

void batch_norm_backward(const BatchNormalization& norm, ConstFloats x,
                         const NormalizationGradients& gradients, Scratch& scratch) {
  const int64_t width = std::ssize(norm.mean);
  if (width == 0) return;
  const float* scales = take_scales(norm, scratch).data();
  const Floats sums = scratch.take(2 * width);
  sum_column_gradients(norm, scales, x, gradients.output, sums, scratch);
  copy_floats(sums.first(width), gradients.bias);
  const int64_t rows = std::ssize(x) / width;
  const float inverse_rows =
      norm.uses_batch_statistics && rows > 0 ? 1 / static_cast<float>(rows) : 0;
  for (int64_t c = 0; c < width; ++c) {
    const float inverse = inverse_deviation(norm, c);
    if (!gradients.weight.empty()) gradients.weight[c] = sums[width + c] * inverse;
    sums[c] *= inverse_rows;
    sums[width + c] *= inverse_rows * inverse * inverse;
  }
  write_input_gradient(norm, scales, sums, x, gradients);
  scratch.give_back();
  scratch.give_back();
}

}  // namespace edl
