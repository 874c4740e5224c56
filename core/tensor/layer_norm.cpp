// Layer normalisation. `moments` holds two floats per row, which the forward pass saves for the
// backward pass: the row's mean, and the inverse of its standard deviation.
#include "core/tensor/elementwise.h"
#include "core/tensor/lanes.h"
#include "core/tensor/normalization.h"

namespace edl {
namespace {

void layer_norm_row(const Normalization& norm, const float* x, float* y, float* moments) {
  const int64_t width = std::ssize(norm.weight);
  const float* weight = norm.weight.data();
  const float* bias = norm.bias.data();
  const auto count = static_cast<float>(width);
  const float mean = sum_floats(x, width) / count;
  const auto squared_distance = [=](auto value) { return (value - mean) * (value - mean); };
  // `sum_of(n, f, arrays...)` is the sum of f(arrays[i]...) for i below n.
  const float inverse_std =
      1 / std::sqrt((sum_of(width, squared_distance, x) / count) + norm.epsilon);
#pragma omp simd
  for (int64_t i = 0; i < width; ++i)
    y[i] = std::fma((x[i] - mean) * inverse_std, weight[i], bias[i]);
  moments[0] = mean;
  moments[1] = inverse_std;
}

/// Adds to `sums`, which holds the weight's gradient and then the bias's. `dx` may be null.
void layer_norm_row_backward(ConstFloats weights, const float* x, const float* moments,
                             const float* dy, float* dx, float* sums) {
  const int64_t width = std::ssize(weights);
  const float* weight = weights.data();
  const float inverse_std = moments[1];
  const auto normalized = [inverse_std, mean = moments[0]](auto value) {
    return (value - mean) * inverse_std;
  };
#pragma omp simd
  for (int64_t i = 0; i < width; ++i) {
    sums[i] = std::fma(dy[i], normalized(x[i]), sums[i]);
    sums[width + i] += dy[i];
  }
  if (!dx) return;
  const auto count = static_cast<float>(width);
  const auto weighted = [](auto g, auto w) { return g * w; };
  const auto projected = [=](auto g, auto w, auto value) { return g * w * normalized(value); };
  const float offset = sum_of(width, weighted, dy, weight) / count;
  const float slope = sum_of(width, projected, dy, weight, x) / count;
#pragma omp simd
  for (int64_t i = 0; i < width; ++i) {
    dx[i] = inverse_std * std::fma(-slope, normalized(x[i]), (dy[i] * weight[i]) - offset);
  }
}

}  // namespace

void layer_norm(const Normalization& norm, ConstFloats x, Floats y, Floats moments) {
  if (y.empty()) {
    fill_zeros(moments);
    return;
  }
  const int64_t width = std::ssize(norm.weight);
  // `floats_each` estimates the work per row, which decides whether threads are worth waking.
  parallel_each(std::ssize(y) / width, /*floats_each=*/2 * width, [&](int64_t row) {
    layer_norm_row(norm, &x[row * width], &y[row * width], &moments[2 * row]);
  });
}

void layer_norm_backward(const Normalization& norm, ConstFloats x, ConstFloats moments,
                         const NormalizationGradients& gradients, Scratch& scratch) {
  const int64_t width = std::ssize(norm.weight);
  if (width == 0) return;
  const Floats sums = scratch.take(2 * width);
  fill_zeros(sums);
  const auto add_rows = [&](int64_t begin, int64_t end, float* partial) {
    for (int64_t row = begin; row < end; ++row) {
      float* dx = gradients.input.empty() ? nullptr : &gradients.input[row * width];
      layer_norm_row_backward(norm.weight, &x[row * width], &moments[2 * row],
                              &gradients.output[row * width], dx, partial);
    }
  };
  // Calls `add_rows` on blocks of rows, and adds each block's `partial` to `sums`.
  sum_over_rows(std::ssize(x) / width, sums, scratch, add_rows);
  copy_floats(sums.first(width), gradients.weight);
  copy_floats(sums.last(width), gradients.bias);
  scratch.give_back();
}

}  // namespace edl
