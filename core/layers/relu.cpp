#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// Runs only where the ReLU cannot be fused into the layer before it.
class Relu final : public Operation {
 public:
  Relu() : Operation({.backward_reads_inputs = false, .backward_reads_output = true}) {}

  void forward(const LayerWork& work) const override {
    map_floats(work.output, [](float x) { return rectified(x); }, work.inputs[0]);
  }

  void backward(const LayerWork& work) const override {
    relu_backward(work.output, work.output_gradient, work.input_gradients[0]);
  }
};

}  // namespace

LayerKind relu_layer() {
  return {"relu", {}, [](NodeSetup&) { return std::make_shared<Relu>(); }};
}

}  // namespace edl
