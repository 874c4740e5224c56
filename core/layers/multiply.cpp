#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

class Multiply final : public Operation {
 public:
  void forward(const LayerWork& work) const override {
    multiply_floats(work.inputs[0], work.inputs[1], work.output);
  }

  void backward(const LayerWork& work) const override {
    multiply_floats(work.output_gradient, work.inputs[1], work.input_gradients[0]);
    multiply_floats(work.output_gradient, work.inputs[0], work.input_gradients[1]);
  }
};

OperationPtr make_multiply(NodeSetup& setup) {
  setup.require_equal_inputs();
  return std::make_shared<Multiply>();
}

}  // namespace

LayerKind multiply_layer() {
  return {.name = "multiply", .make = make_multiply, .least_inputs = 2, .most_inputs = 2};
}

}  // namespace edl
