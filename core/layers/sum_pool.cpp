// Pooling by sums: over a window, a whole image, or the first axis.
#include "core/layers/common.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

class ScaledSumPool final : public Operation {
 public:
  ScaledSumPool(const Window& window, int64_t divisor)
      : Operation({.backward_reads_inputs = false}),
        window_(window),
        scale_(1 / static_cast<float>(divisor)) {}

  void forward(const LayerWork& work) const override {
    const float* x = work.inputs[0].data();
    float* y = work.output.data();
    fill_zeros(work.output);
    each_pair(work, [=, scale = scale_](int64_t in_input, int64_t in_output, auto channels) {
      add_scaled(x + in_input, scale, channels, y + in_output);
    });
  }

  void backward(const LayerWork& work) const override {
    const float* dy = work.output_gradient.data();
    float* dx = work.input_gradients[0].data();
    fill_zeros(work.input_gradients[0]);
    each_pair(work, [=, scale = scale_](int64_t in_input, int64_t in_output, auto channels) {
      add_scaled(dy + in_output, scale, channels, dx + in_input);
    });
  }

 private:
  template <typename Visit>
  void each_pair(const LayerWork& work, const Visit& visit) const {
    with_width(window_.channels, [&](auto channels) {
      parallel_each(work.records, window_.image_floats(), [&](int64_t image) {
        window_.each_pair(image, [=](int64_t in_input, int64_t in_output, int64_t /*tap*/) {
          visit(in_input, in_output, channels);
        });
      });
    });
  }

  Window window_;
  float scale_;
};

/// Padding counts as zeros, as in PyTorch.
OperationPtr make_average_pool(NodeSetup& setup) {
  const Window window = pool_window_of(setup);
  return std::make_shared<ScaledSumPool>(window, window.size * window.size);
}

OperationPtr make_global_average_pool(NodeSetup& setup) {
  const Shape& image = image_input(setup);
  const int64_t pixels = image[0] * image[1];
  setup.set_output({image[2]});
  return std::make_shared<ScaledSumPool>(Window::over_all(pixels, image[2]), pixels);
}

/// [count, ...] -> [...], and [count] -> [1]
OperationPtr make_sum(NodeSetup& setup) {
  const int64_t count = setup.input().front();
  Shape rest = setup.input();
  if (rest.size() == 1) rest.push_back(1);
  rest.erase(rest.begin());
  setup.set_output(rest);
  return std::make_shared<ScaledSumPool>(Window::over_all(count, element_count(rest)), 1);
}

}  // namespace

LayerKind average_pool_layer() { return {"average_pool", pool_settings(), make_average_pool}; }

LayerKind global_average_pool_layer() {
  return {"global_average_pool", {}, make_global_average_pool};
}

LayerKind sum_layer() { return {"sum", {}, make_sum}; }

}  // namespace edl
