// [height, width, channels] -> [height', width', filters]
#include "core/layers/common.h"
#include "core/tensor/convolution.h"

namespace edl {
namespace {

class Conv final : public Operation {
 public:
  Conv(const Window& window, int64_t filters)
      : Operation({.fuses_relu = true}),
        window_(window),
        filters_(filters),
        method_(suits_winograd(window, filters) ? winograd_convolution() : patch_convolution()) {}

  void forward(const LayerWork& work) const override {
    method_.forward(window_, affine_of(work, filters_), work.inputs[0], work.output, *work.scratch);
  }

  void backward(const LayerWork& work) const override {
    method_.backward(window_, affine_of(work, filters_), work.inputs[0], work.output,
                     affine_gradients_of(work), *work.scratch);
  }

 private:
  Window window_;
  int64_t filters_;
  ConvolutionMethod method_;
};

OperationPtr make_conv(NodeSetup& setup) {
  const int64_t filters = setup.settings().integer("filters");
  const Window window = window_of(setup);
  add_affine_weights(setup, {filters, window.channels, window.size, window.size});
  setup.set_output({window.output_height(), window.output_width(), filters});
  return std::make_shared<Conv>(window, filters);
}

}  // namespace

LayerKind conv_layer() {
  return {"conv",
          with_affine_settings({size_setting("filters", "The channels of the output."),
                                {"size", 3, "The window's side.", 1, 4096},
                                stride_setting(1),
                                padding_setting()}),
          make_conv};
}

}  // namespace edl
