#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/functions.h"

namespace edl {
namespace {

class Tanh final : public Operation {
 public:
  Tanh() : Operation({.backward_reads_inputs = false, .backward_reads_output = true}) {}

  void forward(const LayerWork& work) const override { map_tanh(work.inputs[0], work.output); }

  void backward(const LayerWork& work) const override {
    const auto formula = [](float y, float dy) { return dy * (1 - (y * y)); };
    map_floats(work.input_gradients[0], formula, work.output, work.output_gradient);
  }
};

}  // namespace

LayerKind tanh_layer() {
  return {"tanh", {}, [](NodeSetup&) { return std::make_shared<Tanh>(); }};
}

}  // namespace edl
