// Imports the ONNX activations that have attributes, or that take several primitive operations.
// A `Call` is one node being imported, and `call[i]` is its input i. `call.node.real` reads a float
// attribute, given its name and default. A `Var` is a tensor in the graph being built.
#include <numbers>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

Var exceeds(Var x, double bound) { return greater(x, ops::scalar_like(x, bound)); }
Var or_zero(Var condition, Var x) { return ops::where(condition, x, ops::scalar_like(x, 0)); }

/// The exponential never sees a positive number, whose overflow would spoil the gradient.
Var exponential_unit(Var x, double alpha) {
  return ops::where(exceeds(x, 0), x,
                    (ops::exp(ops::at_most(x, ops::scalar_like(x, 0))) - 1) * alpha);
}

Var celu(const Call& call) {
  const float alpha = call.node.real("alpha", 1);
  return exponential_unit(call[0] / alpha, 1) * alpha;
}

Var selu(const Call& call) {
  return exponential_unit(call[0], call.node.real("alpha", 1.67326319F)) *
         call.node.real("gamma", 1.05070102F);
}

Var gelu(const Call& call) {
  const Var x = call[0];
  if (call.node.text("approximate", "none") != "tanh") return ops::apply(Function::gelu, x);
  // The approximation is x (1 + tanh(u)) / 2, which is x sigmoid(2u), and u is scaled by √(2/π).
  constexpr double twice_scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * ops::apply(Function::sigmoid, (x + (x * x * x * 0.044715)) * twice_scale);
}

Var hard_sigmoid(const Call& call) {
  const Var line = (call[0] * call.node.real("alpha", 0.2F)) + call.node.real("beta", 0.5F);
  return ops::at_most(ops::relu(line), ops::scalar_like(line, 1));
}

Var leaky_relu(const Call& call) {
  return ops::where(exceeds(call[0], 0), call[0], call[0] * call.node.real("alpha", 0.01F));
}

Var mish(const Call& call) {
  return call[0] * ops::apply(Function::tanh, ops::apply(Function::softplus, call[0]));
}

Var rectify(const Call& call) {
  const Var x = call[0];
  return x.type() == ElementType::float32 ? ops::relu(x) : or_zero(exceeds(x, 0), x);
}

Var shrink(const Call& call) {
  const Var x = call[0];
  const float bound = call.node.real("lambd", 0.5F);
  const float bias = call.node.real("bias", 0);
  return ops::where(exceeds(x, bound), x - bias, or_zero(exceeds(-x, bound), x + bias));
}

Var sigmoid(const Call& call) {
  const Var y = ops::apply(Function::sigmoid, call[0]);
  // The argument is recorded so that a later x · sigmoid(x) can be imported as one SiLU.
  call.context.sigmoid_arguments[y.id] = call[0];
  return y;
}

Var hardmax(Var x, int64_t axis) {
  const Var indices =
      reshape_along_axis(ops::iota(*x.program, x.dim(axis)), x.axis(axis), x.rank());
  return ops::cast(ops::equal(ops::argmax(x, axis, /*keep_axis=*/true), indices), x.type());
}

/// Before opset 13, Softmax, LogSoftmax and Hardmax treat all axes from `axis` on as one.
template <Var (*Operation)(Var, int64_t)>
Var over_classes(const Call& call) {
  const Var x = call[0];
  const int axis = x.axis(call.node.integer("axis", call.opset() < 13 ? 1 : -1));
  if (call.opset() >= 13 || axis == x.rank() - 1) return Operation(x, axis);
  return ops::reshape(Operation(as_matrix(x, axis), 1), x.dims());
}

}  // namespace

Operators activation_operators() {
  return {
      {"Celu", celu},
      {"Elu",
       [](const Call& call) { return exponential_unit(call[0], call.node.real("alpha", 1)); }},
      {"Gelu", gelu},
      {"HardSigmoid", hard_sigmoid},
      {"Hardmax", over_classes<hardmax>},
      {"LeakyRelu", leaky_relu},
      {"LogSoftmax", over_classes<ops::log_softmax>},
      {"Mish", mish},
      {"PRelu",
       [](const Call& call) {
         return ops::where(exceeds(call[0], 0), call[0], call[0] * call[1]);
       }},
      {"Relu", rectify},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", sigmoid},
      {"Softmax", over_classes<ops::softmax>},
      {"Softsign",
       [](const Call& call) { return call[0] / (ops::apply(Function::abs, call[0]) + 1); }},
      {"ThresholdedRelu",
       [](const Call& call) {
         return or_zero(exceeds(call[0], call.node.real("alpha", 1)), call[0]);
       }},
  };
}

}  // namespace edl::onnx_import
