// The softmax along the last axis.
#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/functions.h"

namespace edl {
namespace {

class Softmax final : public Operation {
 public:
  explicit Softmax(int64_t width)
      : Operation({.backward_reads_inputs = false, .backward_reads_output = true}), width_(width) {}

  void forward(const LayerWork& work) const override {
    softmax_rows(work.inputs[0], width_, work.output);
  }

  void backward(const LayerWork& work) const override {
    parallel_each(std::ssize(work.output) / width_, width_, [&](int64_t row) {
      const float* y = &work.output[row * width_];
      const float* dy = &work.output_gradient[row * width_];
      float* dx = &work.input_gradients[0][row * width_];
      const float mean = sum_of(width_, [&](int64_t i) { return y[i] * dy[i]; });
#pragma omp simd
      for (int64_t i = 0; i < width_; ++i) dx[i] = y[i] * (dy[i] - mean);
    });
  }

 private:
  int64_t width_;
};

}  // namespace

LayerKind softmax_layer() {
  return {"softmax", {}, [](NodeSetup& setup) {
            return std::make_shared<Softmax>(setup.input().back());
          }};
}

}  // namespace edl
