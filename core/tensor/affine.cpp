#include "core/tensor/affine.h"

#include "core/tensor/elementwise.h"
#include "core/tensor/sparse_product.h"

namespace edl {
namespace {

/// The highest `sparse_cost` that selects the sparse product. It is below 1 because that product
/// may be slower on other CPUs than on the one that the estimate was fitted to.
constexpr double cost_worth_skipping_zeros = 0.85;
/// Transposing one value takes as long as this many multiplications.
constexpr double transpose_cost = 16;

/// `cost` is `sparse_cost(a, b)`.
void multiply_at_cost(double cost, const Matrix& a, const Matrix& b, float* result, Write write) {
  if (cost < cost_worth_skipping_zeros) {
    multiply_sparse(a, b, result, write);
  } else {
    multiply(a, b, result, write);
  }
}

void multiply_quickest(const Matrix& a, const Matrix& b, float* result) {
  multiply_at_cost(sparse_cost(a, b), a, b, result, Write::replace);
}

/// Computes xᵀ · dy, or the transpose of dyᵀ · x when the zeros of dy make that quicker.
void weight_gradient(const Matrix& x, const Matrix& dy, Floats result, Write write,
                     Scratch& scratch) {
  const double cost = sparse_cost(x.t(), dy);
  const double transposed_cost =
      sparse_cost(dy.t(), x) + (transpose_cost / static_cast<double>(x.rows));
  if (write == Write::add || transposed_cost >= std::min(cost_worth_skipping_zeros, cost)) {
    multiply_at_cost(cost, x.t(), dy, result.data(), write);
    return;
  }
  const Floats transposed = scratch.take(std::ssize(result));
  multiply_sparse(dy.t(), x, transposed.data(), Write::replace);
  transpose(transposed.data(), dy.columns, x.columns, result.data());
  scratch.give_back();
}

}  // namespace

void apply_bias_and_relu(const Affine& affine, Floats y) {
  if (affine.bias.empty()) {
    if (affine.relu) map_floats(y, [](float x) { return rectified(x); }, y);
    return;
  }
  const int64_t width = affine.weights.columns;
  parallel_for(std::ssize(y) / width, width, [&](int64_t begin, int64_t end) {
    const float floor = relu_floor(affine.relu);
    const float* bias = affine.bias.data();
    for (int64_t row = begin; row < end; ++row) {
      float* values = &y[row * width];
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) values[i] = at_least(values[i] + bias[i], floor);
    }
  });
}

void bias_and_relu_backward(const Affine& affine, ConstFloats y, const AffineGradients& gradients,
                            Write write, Scratch& scratch) {
  if (gradients.bias.empty()) {
    if (affine.relu) relu_backward(y, gradients.output, gradients.output);
    return;
  }
  if (write == Write::replace) fill_zeros(gradients.bias);
  const int64_t width = affine.weights.columns;
  const int64_t rows = std::ssize(gradients.output) / width;
  sum_over_rows(rows, gradients.bias, scratch, [&](int64_t begin, int64_t end, float* sums) {
    for (int64_t row = begin; row < end; ++row) {
      float* dy = &gradients.output[row * width];
      if (!affine.relu) {
        add_scaled(dy, 1, width, sums);
        continue;
      }
      const float* output = &y[row * width];
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) {
        dy[i] = relu_gradient(output[i], dy[i]);
        sums[i] += dy[i];
      }
    }
  });
}

void affine_forward(const Affine& affine, ConstFloats x, Floats y) {
  const int64_t rows = std::ssize(y) / affine.weights.columns;
  multiply_quickest({x.data(), rows, affine.weights.rows}, affine.weights, y.data());
  apply_bias_and_relu(affine, y);
}

void affine_backward(const Affine& affine, ConstFloats x, ConstFloats y,
                     const AffineGradients& gradients, Write write, Scratch& scratch) {
  bias_and_relu_backward(affine, y, gradients, write, scratch);
  const int64_t rows = std::ssize(gradients.output) / affine.weights.columns;
  const Matrix dy{gradients.output.data(), rows, affine.weights.columns};
  if (!gradients.weights.empty()) {
    weight_gradient({x.data(), rows, affine.weights.rows}, dy, gradients.weights, write, scratch);
  }
  if (!gradients.input.empty()) {
    multiply_quickest(dy, affine.weights.t(), gradients.input.data());
  }
}

}  // namespace edl
