#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

class Add final : public Operation {
 public:
  Add() : Operation({.backward_reads_inputs = false, .fuses_relu = true}) {}

  void forward(const LayerWork& work) const override {
    ConstFloats sum = work.inputs[0];
    for (size_t i = 1; i < work.inputs.size(); ++i) {
      const float floor = relu_floor(work.relu && i + 1 == work.inputs.size());
      const auto formula = [floor](float a, float b) { return at_least(a + b, floor); };
      map_floats(work.output, formula, sum, work.inputs[i]);
      sum = work.output;
    }
  }

  void backward(const LayerWork& work) const override {
    for (const Floats dx : work.input_gradients) {
      if (work.relu) {
        relu_backward(work.output, work.output_gradient, dx);
      } else {
        copy_floats(work.output_gradient, dx);
      }
    }
  }
};

OperationPtr make_add(NodeSetup& setup) {
  setup.require_equal_inputs();
  return std::make_shared<Add>();
}

}  // namespace

LayerKind add_layer() {
  return {.name = "add",
          .make = make_add,
          .least_inputs = 2,
          .most_inputs = any_input_count,
          .skips_absent_inputs = true};
}

}  // namespace edl
