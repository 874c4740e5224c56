#include "core/ops/ops.h"
#include "core/ops/primitive.h"
#include "core/tensor/reductions.h"

namespace edl::ops {
namespace {

/// The inputs are the softmax's output y and its gradient dy. Bit i of `in_place_inputs` lets the
/// output overwrite input i, here dy.
class SoftmaxGradient final : public Primitive {
 public:
  explicit SoftmaxGradient(bool logarithm)
      : Primitive({.name = "softmax_gradient", .in_place_inputs = 0b10}), logarithm_(logarithm) {}

  void run(const KernelCall& call) const override {
    const Tensor& y = call.inputs[0];
    softmax_backward(y.floats(), call.inputs[1].floats(), y.shape[y.rank - 1], logarithm_,
                     call.outputs[0].floats());
  }

 private:
  bool logarithm_;
};

/// The softmax, or its logarithm, along the last axis.
class Softmax final : public Primitive {
 public:
  explicit Softmax(bool logarithm)
      : Primitive({.name = logarithm ? "log_softmax" : "softmax", .in_place_inputs = 0b01}),
        logarithm_(logarithm) {}

  void run(const KernelCall& call) const override {
    const Tensor& x = call.inputs[0];
    softmax_rows(x.floats(), x.shape[x.rank - 1], logarithm_, call.outputs[0].floats());
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {apply_primitive(std::make_shared<SoftmaxGradient>(logarithm_),
                            {call.outputs[0], call.dy}, call.dy.dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply(logarithm_ ? "LogSoftmax" : "Softmax", call.inputs);
  }

 private:
  bool logarithm_;
};

Var add_softmax(Var x, int64_t axis, bool logarithm) {
  require_floats({x});
  const Var rows = move_axis(x, axis, -1);
  return move_axis(apply_primitive(std::make_shared<Softmax>(logarithm), {rows}, rows.dims()), -1,
                   axis);
}

}  // namespace

Var softmax(Var x, int64_t axis) { return add_softmax(x, axis, /*logarithm=*/false); }
Var log_softmax(Var x, int64_t axis) { return add_softmax(x, axis, /*logarithm=*/true); }

}  // namespace edl::ops
