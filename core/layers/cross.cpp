// DCN-v2's cross layer: x₀ ⊙ (W x + b) + x. The inputs are x₀ and x, or one that is both.
#include "core/layers/common.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// The forward pass saves W x + b.
class Cross final : public Operation {
 public:
  explicit Cross(int64_t width) : Operation({.saved_floats_per_record = width}), width_(width) {}

  void forward(const LayerWork& work) const override {
    affine_forward(affine_of(work, width_), work.inputs.back(), work.saved);
    const auto formula = [](float x0, float mixed, float x) { return (x0 * mixed) + x; };
    map_floats(work.output, formula, work.inputs.front(), work.saved, work.inputs.back());
  }

  void backward(const LayerWork& work) const override {
    const ConstFloats dy = work.output_gradient;
    AffineGradients gradients = affine_gradients_of(work);
    gradients.output = work.scratch->take(std::ssize(dy));
    multiply_floats(dy, work.inputs.front(), gradients.output);
    affine_backward(affine_of(work, width_), work.inputs.back(), work.saved, gradients,
                    Write::replace, *work.scratch);
    const Floats dx = gradients.input;
    add_floats(dy, dx);
    if (work.inputs.size() == 2) {
      multiply_floats(dy, work.saved, work.input_gradients.front());
    } else {
      map_floats(dx, [](float sum, float a, float b) { return sum + (a * b); }, dx, dy, work.saved);
    }
  }

 private:
  int64_t width_;
};

OperationPtr make_cross(NodeSetup& setup) {
  const int64_t width = setup.input_of_rank(1, "a vector", "put a `flatten` layer before it")[0];
  setup.require_equal_inputs();
  add_affine_weights(setup, {width, width});
  return std::make_shared<Cross>(width);
}

}  // namespace

LayerKind cross_layer() { return {"cross", with_affine_settings({}), make_cross, 1, 2}; }

}  // namespace edl
