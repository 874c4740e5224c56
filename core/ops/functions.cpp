// Elementwise operations on one tensor: functions such as relu and exp, and casts between types.
#include <array>
#include <numbers>

#include "core/ops/primitive.h"
#include "core/ops/transpose.h"

namespace edl::ops {
namespace {

struct FunctionRow {
  std::string_view name;
  const char* onnx;  // The ONNX operator, or null if the opset that we export has none.
};

/// The rows are in the order of the enum `Function`.
constexpr auto function_rows = std::to_array<FunctionRow>({
    {"relu", "Relu"},
    {"sigmoid", "Sigmoid"},
    {"tanh", "Tanh"},
    {"exp", "Exp"},
    {"sqrt", "Sqrt"},
    {"abs", "Abs"},
    {"log", "Log"},
    {"erf", "Erf"},
    {"sin", "Sin"},
    {"cos", "Cos"},
    {"softplus", "Softplus"},
    {"gelu", nullptr},
    {"silu", nullptr},
    {"hard_swish", "HardSwish"},
    {"floor", "Floor"},
    {"round", "Round"},
});

const FunctionRow& row_of(Function function) { return function_rows[static_cast<int>(function)]; }

/// Inputs: the function's argument or result (whichever its derivative is computed from), and dy.
/// `in_place_inputs` has a bit for each input whose memory the output may reuse.
class FunctionGradient final : public Primitive {
 public:
  explicit FunctionGradient(Function function)
      : Primitive({.name = "function_gradient", .in_place_inputs = 0b10}), function_(function) {}

  void run(const KernelCall& call) const override {
    function_backward(function_, call.inputs[0].floats(), call.inputs[1].floats(),
                      call.outputs[0].floats());
  }

 private:
  Function function_;
};

class ApplyFunction final : public Primitive {
 public:
  explicit ApplyFunction(Function function)
      : Primitive({.name = row_of(function).name, .in_place_inputs = 0b01}), function_(function) {}

  void run(const KernelCall& call) const override {
    apply_function(function_, call.inputs[0].floats(), call.outputs[0].floats());
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    if (function_ == Function::floor || function_ == Function::round) return {};
    // Some derivatives, such as tanh's, are computed from the result instead of the argument.
    const Var at = slope_follows_result(function_) ? call.outputs[0] : call.inputs[0];
    return {function_gradient(function_, at, call.dy)};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const std::string& x = call.inputs[0];
    if (const char* op = row_of(function_).onnx) return onnx.elementwise(op, {x});
    if (function_ == Function::silu) {
      return onnx.elementwise("Mul", {x, onnx.elementwise("Sigmoid", {x})});
    }
    // What remains is gelu: x · (1 + erf(x / √2)) / 2.
    const std::string erf = onnx.elementwise(
        "Erf", {onnx.elementwise("Div", {x, onnx.float_constant(std::numbers::sqrt2)})});
    const std::string twice =
        onnx.elementwise("Mul", {x, onnx.elementwise("Add", {erf, onnx.float_constant(1)})});
    return onnx.elementwise("Mul", {twice, onnx.float_constant(0.5)});
  }

  [[nodiscard]] std::optional<Function> function() const override { return function_; }

 private:
  Function function_;
};

/// With `takes_strides`, the input may have any strides, and is not made row-major first.
class Cast final : public Primitive {
 public:
  Cast() : Primitive({.name = "cast", .takes_strides = true}) {}

  void run(const KernelCall& call) const override { copy_tensor(call.inputs[0], call.outputs[0]); }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const std::string& x = call.inputs[0];
    if (call.result.type() == ElementType::int64) return onnx.cast(x, OnnxType::int64);
    const bool to_boolean = call.result.type() == ElementType::boolean;
    return onnx.cast(to_boolean ? onnx.cast(x, OnnxType::boolean) : x, OnnxType::float32);
  }
};

}  // namespace

// `in_memory_order` runs the operation on the source of a transposed x, then transposes back.
Var apply(Function function, Var x) {
  require_floats({x});
  return in_memory_order({x}, [&](const Vars& untransposed) {
    return apply_primitive(std::make_shared<ApplyFunction>(function), untransposed,
                           untransposed[0].dims());
  });
}

Var function_gradient(Function function, Var at, Var dy) {
  return apply_primitive(std::make_shared<FunctionGradient>(function), {at, dy}, dy.dims());
}

Var cast(Var x, ElementType type) {
  if (x.type() == type) return x;
  return in_memory_order({x}, [&](const Vars& untransposed) {
    return x.program->add(std::make_shared<Cast>(), untransposed,
                          {{type, untransposed[0].dims()}})[0];
  });
}

}  // namespace edl::ops
