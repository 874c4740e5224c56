// Normalises each vector along the last axis.
#include <cmath>

#include "core/layers/common.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

class LayerNorm final : public Operation {
 public:
  LayerNorm(int64_t width, int64_t vectors, float epsilon)
      : Operation({.saved_floats_per_record = 2 * vectors}), width_(width), epsilon_(epsilon) {}

  void forward(const LayerWork& work) const override {
    const float* weight = work.weights[0].data();
    const float* bias = work.weights[1].data();
    parallel_each(rows(work), width_, [&](int64_t row) {
      const float* x = &work.inputs[0][row * width_];
      float* y = &work.output[row * width_];
      const float mean = average([&](int64_t i) { return x[i]; });
      const float variance = average([&](int64_t i) { return (x[i] - mean) * (x[i] - mean); });
      const float inverse = 1 / std::sqrt(variance + epsilon_);
#pragma omp simd
      for (int64_t i = 0; i < width_; ++i) y[i] = ((x[i] - mean) * inverse * weight[i]) + bias[i];
      work.saved[2 * row] = mean;
      work.saved[(2 * row) + 1] = inverse;
    });
  }

  void backward(const LayerWork& work) const override {
    const Floats sums = work.scratch->take(2 * width_);
    fill_zeros(sums);
    sum_over_rows(rows(work), sums, *work.scratch, [&](int64_t begin, int64_t end, float* partial) {
      for (int64_t row = begin; row < end; ++row) backward_row(work, row, partial);
    });
    copy_floats(sums.first(width_), work.weight_gradients[0]);
    copy_floats(sums.last(width_), work.weight_gradients[1]);
  }

 private:
  [[nodiscard]] int64_t rows(const LayerWork& work) const {
    return std::ssize(work.output) / width_;
  }

  template <typename Term>
  [[nodiscard]] float average(const Term& term) const {
    return sum_of(width_, term) / static_cast<float>(width_);
  }

  /// `sums` holds the weight's gradient and then the bias's.
  void backward_row(const LayerWork& work, int64_t row, float* sums) const {
    const float* weight = work.weights[0].data();
    const float* x = &work.inputs[0][row * width_];
    const float* dy = &work.output_gradient[row * width_];
    const float mean = work.saved[2 * row];
    const float inverse = work.saved[(2 * row) + 1];
    const auto normal = [&](int64_t i) { return (x[i] - mean) * inverse; };
#pragma omp simd
    for (int64_t i = 0; i < width_; ++i) {
      sums[i] += dy[i] * normal(i);
      sums[width_ + i] += dy[i];
    }
    if (work.input_gradients[0].empty()) return;
    const float offset = average([&](int64_t i) { return dy[i] * weight[i]; });
    const float slope = average([&](int64_t i) { return dy[i] * weight[i] * normal(i); });
    float* dx = &work.input_gradients[0][row * width_];
#pragma omp simd
    for (int64_t i = 0; i < width_; ++i) {
      dx[i] = inverse * ((dy[i] * weight[i]) - offset - (slope * normal(i)));
    }
  }

  int64_t width_;
  float epsilon_;
};

OperationPtr make_layer_norm(NodeSetup& setup) {
  const int64_t width = setup.input().back();
  setup.add_weight("weight", {width}, {.scale = 1});
  setup.add_weight("bias", {width}, {});
  return std::make_shared<LayerNorm>(width, element_count(setup.input()) / width,
                                     static_cast<float>(setup.settings().real("eps")));
}

}  // namespace

LayerKind layer_norm_layer() {
  return {"layer_norm", {epsilon_setting(), activation_setting()}, make_layer_norm};
}

}  // namespace edl
