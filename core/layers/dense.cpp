// [..., inputs] -> [..., units]
#include "core/layers/common.h"

namespace edl {
namespace {

class Dense final : public Operation {
 public:
  explicit Dense(int64_t units) : Operation({.fuses_relu = true}), units_(units) {}

  void forward(const LayerWork& work) const override {
    affine_forward(affine_of(work, units_), work.inputs[0], work.output);
  }

  void backward(const LayerWork& work) const override {
    affine_backward(affine_of(work, units_), work.inputs[0], work.output, affine_gradients_of(work),
                    Write::replace, *work.scratch);
  }

 private:
  int64_t units_;
};

OperationPtr make_dense(NodeSetup& setup) {
  const int64_t units = setup.settings().integer("units");
  Shape shape = setup.input();
  add_affine_weights(setup, {units, shape.back()});
  shape.back() = units;
  setup.set_output(shape);
  return std::make_shared<Dense>(units);
}

}  // namespace

LayerKind dense_layer() {
  return {"dense", with_affine_settings({size_setting("units", "The width of the output.")}),
          make_dense};
}

}  // namespace edl
