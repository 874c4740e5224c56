// Graph operations that matter only to training: dropout, stopping a gradient, and choosing between
// a value for training and a value for inference.
#include "core/ops/training.h"

#include <cmath>

#include "core/ops/transpose.h"

namespace edl::ops {
namespace {

class Identity final : public Primitive {
 public:
  explicit Identity(bool passes_gradient)
      : Primitive({.name = passes_gradient ? "identity" : "stop_gradient", .is_view = true}),
        passes_gradient_(passes_gradient) {}

  [[nodiscard]] std::optional<TensorLayout> view(const TensorLayout& input,
                                                 const Dims& /*result*/) const override {
    return input;
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return passes_gradient_ ? Vars{call.dy} : Vars{};
  }

  std::string write_onnx(OnnxEmitter& /*onnx*/, const OnnxCall& call) const override {
    return call.inputs[0];
  }

 private:
  bool passes_gradient_;
};

class Dropout final : public Primitive {
 public:
  // `in_place_inputs` has a bit for each input whose memory the output may reuse.
  Dropout(double rate, uint64_t stream)
      : Primitive({.name = "dropout", .in_place_inputs = 0b01, .is_impure = true}),
        rate_(rate),
        stream_(stream) {}

  void run(const KernelCall& call) const override {
    drop_out(rate_, call.context.random_key.bits(stream_), call.inputs[0].floats(),
             call.outputs[0].floats());
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {apply_primitive(std::make_shared<Dropout>(*this), {call.dy}, call.dy.dims())};
  }

 private:
  double rate_;
  uint64_t stream_;  // Selects this operation's random numbers, so its gradient has the same mask.
};

}  // namespace

PrimitivePtr identity_primitive() { return std::make_shared<Identity>(/*passes_gradient=*/true); }

Var stop_gradient(Var x) {
  return apply_primitive(std::make_shared<Identity>(/*passes_gradient=*/false), {x}, x.dims());
}

Var when_training(Var training, Var otherwise) {
  if (training.type() != otherwise.type() || training.dims() != otherwise.dims()) {
    throw OperandError("needs values of one type and shape in training and outside it");
  }
  // `in_memory_order` applies the operation to transposed operands in the order in which they lie
  // in memory, and transposes the result, so that the operands need not be rearranged.
  return in_memory_order({training, otherwise}, [](const Vars& x) {
    return apply_primitive(std::make_shared<WhenTraining>(), x, x[0].dims());
  });
}

Var dropout(Var x, double rate, uint64_t stream) {
  require_floats({x});
  if (std::isnan(rate) || rate < 0 || rate > 1) throw OperandError("needs a rate from 0 to 1");
  if (rate == 0) return x;
  if (rate == 1) return when_training(x * 0, x);
  const Var dropped = in_memory_order({x}, [&](const Vars& inputs) {
    return apply_primitive(std::make_shared<Dropout>(rate, stream), inputs, inputs[0].dims());
  });
  return when_training(dropped, x);
}

}  // namespace edl::ops
