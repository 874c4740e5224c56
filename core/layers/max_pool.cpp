#include "core/layers/common.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// Saves, for each output, the position of its window's maximum: the first in a tie, as in PyTorch.
class MaxPool final : public Operation {
 public:
  explicit MaxPool(const Window& window)
      : Operation({.backward_reads_inputs = false,
                   .saved_floats_per_record = window.output_pixels() * window.channels}),
        window_(window) {}

  void forward(const LayerWork& work) const override {
    const int64_t channels = window_.channels;
    parallel_each(work.records, window_.image_floats(), [&](int64_t image) {
      window_.each_pair(image, [&](int64_t in_input, int64_t in_output, int64_t tap) {
        const float* x = &work.inputs[0][in_input];
        float* y = &work.output[in_output];
        float* winner = &work.saved[in_output];
        const auto mark = static_cast<float>(tap);
        if (tap == 0) {
#pragma omp simd
          for (int64_t c = 0; c < channels; ++c) {
            y[c] = x[c];
            winner[c] = 0;
          }
          return;
        }
#pragma omp simd
        for (int64_t c = 0; c < channels; ++c) {
          // Written as arithmetic, since a conditional would compile to slow masked stores.
          const float before = y[c];
          const float best = at_least(before, x[c]);
          winner[c] += static_cast<float>(best != before) * (mark - winner[c]);
          y[c] = best;
        }
      });
    });
  }

  void backward(const LayerWork& work) const override {
    const int64_t channels = window_.channels;
    const int64_t floats = window_.image_floats();
    parallel_each(work.records, floats, [&](int64_t image) {
      std::fill_n(&work.input_gradients[0][image * floats], floats, 0.0F);
      window_.each_pair(image, [&](int64_t in_input, int64_t in_output, int64_t tap) {
        float* dx = &work.input_gradients[0][in_input];
        const float* dy = &work.output_gradient[in_output];
        const float* winner = &work.saved[in_output];
        const auto mark = static_cast<float>(tap);
#pragma omp simd
        for (int64_t c = 0; c < channels; ++c) {
          const float gradient = dy[c];
          dx[c] += winner[c] == mark ? gradient : 0;
        }
      });
    });
  }

 private:
  Window window_;
};

OperationPtr make_global_max_pool(NodeSetup& setup) {
  const Shape& image = image_input(setup);
  setup.set_output({image[2]});
  return std::make_shared<MaxPool>(Window::over_all(image[0] * image[1], image[2]));
}

}  // namespace

LayerKind max_pool_layer() {
  return {"max_pool", pool_settings(),
          [](NodeSetup& setup) { return std::make_shared<MaxPool>(pool_window_of(setup)); }};
}

LayerKind global_max_pool_layer() { return {"global_max_pool", {}, make_global_max_pool}; }

}  // namespace edl
