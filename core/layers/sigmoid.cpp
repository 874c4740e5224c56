#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/functions.h"

namespace edl {
namespace {

class Sigmoid final : public Operation {
 public:
  Sigmoid() : Operation({.backward_reads_inputs = false, .backward_reads_output = true}) {}

  void forward(const LayerWork& work) const override { map_sigmoid(work.inputs[0], work.output); }

  void backward(const LayerWork& work) const override {
    const auto formula = [](float y, float dy) { return dy * y * (1 - y); };
    map_floats(work.input_gradients[0], formula, work.output, work.output_gradient);
  }
};

}  // namespace

LayerKind sigmoid_layer() {
  return {"sigmoid", {}, [](NodeSetup&) { return std::make_shared<Sigmoid>(); }};
}

}  // namespace edl
