// Elementwise primitives of several operands, which broadcast. A `Var` is a value in the graph
// (`program`) that is being built. `dy` is the gradient of a result `y`.
#include <array>

#include "core/ops/primitive.h"
#include "core/ops/transpose.h"

namespace edl::ops {
namespace {

/// A binary operation's name in edl, and its ONNX operator.
struct BinaryNames {
  std::string_view name;
  const char* onnx;
};

/// Indexed by the enum `Binary`, so the entries must be in its order.
constexpr auto binary_names = std::to_array<BinaryNames>({
    {"add", "Add"},
    {"add_relu", ""},
    {"subtract", "Sub"},
    {"multiply", "Mul"},
    {"divide", "Div"},
    {"remainder", "Mod"},
    {"power", "Pow"},
    {"maximum", "Max"},
    {"minimum", "Min"},
    {"equal", "Equal"},
    {"less", "Less"},
    {"less_or_equal", "LessOrEqual"},
});

const BinaryNames& names_of(Binary operation) { return binary_names[static_cast<int>(operation)]; }

// `takes_strides` means that inputs need not be contiguous. `in_place_inputs` has a bit for each
// input whose memory the result may reuse.
class ApplyBinary final : public Primitive {
 public:
  ApplyBinary(Binary operation, bool first_wins_ties)
      : Primitive(
            {.name = names_of(operation).name, .takes_strides = true, .in_place_inputs = 0b11}),
        operation_(operation),
        first_wins_ties_(first_wins_ties) {}

  void run(const KernelCall& call) const override {
    const Tensor& y = call.outputs[0];
    apply_binary(operation_, broadcast_like(call.inputs[0], y), broadcast_like(call.inputs[1], y),
                 y);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Vars unsummed =
        broadcast_gradients(call.inputs[0], call.inputs[1], call.outputs[0], call.dy);
    return {sum_to(unsummed[0], call.inputs[0].dims()), sum_to(unsummed[1], call.inputs[1].dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const OnnxNames& x = call.inputs;
    if (operation_ == Binary::remainder && call.result.type() == ElementType::float32) {
      const std::string quotient = onnx.apply("Floor", {onnx.apply("Div", x)});
      return onnx.apply("Sub", {x[0], onnx.apply("Mul", {quotient, x[1]})});
    }
    const std::string y = onnx.elementwise(names_of(operation_).onnx, x);
    return is_comparison(operation_) ? onnx.cast(y, OnnxType::float32) : y;
  }

  /// This operation fused with the activation `function`, or null if there is no such kernel.
  [[nodiscard]] PrimitivePtr followed_by(Function function) const override {
    if (operation_ != Binary::add || function != Function::relu) return nullptr;
    return std::make_shared<ApplyBinary>(Binary::add_relu, /*first_wins_ties=*/false);
  }

 private:
  [[nodiscard]] Vars broadcast_gradients(Var a, Var b, Var y, Var dy) const {
    const Var zero = scalar_like(dy, 0);
    switch (operation_) {
      case Binary::add:
        return {dy, dy};
      case Binary::add_relu:
        return Vars(2, function_gradient(Function::relu, y, dy));
      case Binary::subtract:
        return {dy, -dy};
      case Binary::multiply:
        return {dy * b, dy * a};
      case Binary::divide:
        return {dy / b, -(dy * y) / b};
      case Binary::remainder:
        return {dy, -dy * apply(Function::floor, a / b)};
      case Binary::power:
        return {where(equal(b, zero), zero, dy * b * apply(Binary::power, a, b - 1)),
                where(equal(a, zero), zero, dy * y * log(a))};
      default:
        break;
    }
    const Var a_loses = operation_ == Binary::maximum ? less(a, b) : less(b, a);
    if (!first_wins_ties_) dy = where(equal(a, b), dy * 0.5, dy);
    const Var b_gains = first_wins_ties_ ? a_loses : equal(y, b);
    return {where(a_loses, zero, dy), where(b_gains, dy, zero)};
  }

  Binary operation_;
  bool first_wins_ties_;  // In a tie, a maximum or minimum gives all of dy to its first operand.
};

class Where final : public Primitive {
 public:
  Where() : Primitive({.name = "where", .takes_strides = true, .in_place_inputs = 0b110}) {}

  void run(const KernelCall& call) const override {
    const Tensor& y = call.outputs[0];
    select_where(broadcast_like(call.inputs[0], y), broadcast_like(call.inputs[1], y),
                 broadcast_like(call.inputs[2], y), y);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Var zero = scalar_like(call.dy, 0);
    return {{},
            sum_to(where(call.inputs[0], call.dy, zero), call.inputs[1].dims()),
            sum_to(where(call.inputs[0], zero, call.dy), call.inputs[2].dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const OnnxNames& x = call.inputs;
    return onnx.apply("Where", {onnx.cast(x[0], OnnxType::boolean), x[1], x[2]});
  }
};

void require_one_type(Var a, Var b) {
  if (a.type() != b.type()) throw OperandError("needs operands of one type");
}

Var emit_binary(Binary operation, Var a, Var b, bool first_wins_ties) {
  require_one_type(a, b);
  if (operation == Binary::power || operation == Binary::add_relu) require_floats({a});
  if (a.type() == ElementType::boolean && operation < Binary::maximum) {  // `add` to `power`.
    throw OperandError("takes no booleans");
  }
  const ElementType type = is_comparison(operation) ? ElementType::boolean : a.type();
  // `x` is `a` and `b`, with their axes permuted to the order that the larger one has in memory.
  return in_memory_order({a, b}, [&](const Vars& x) {
    return a.program->add(std::make_shared<ApplyBinary>(operation, first_wins_ties), x,
                          {{type, broadcast_dims(x[0].dims(), x[1].dims())}})[0];
  });
}

}  // namespace

Var apply(Binary operation, Var a, Var b) {
  if (operation == Binary::power && b.type() == ElementType::float32 && b.constant_value() &&
      element_count(b.dims()) == 1 && b.rank() <= a.rank()) {
    require_floats({a});
    const float exponent = b.constant_value()->floats()[0];
    if (exponent == 2) return a * a;
    if (exponent == 3) return a * a * a;
  }
  return emit_binary(operation, a, b, /*first_wins_ties=*/false);
}

Var at_least(Var x, Var floor) {
  return emit_binary(Binary::maximum, x, floor, /*first_wins_ties=*/true);
}
Var at_most(Var x, Var ceiling) {
  return emit_binary(Binary::minimum, x, ceiling, /*first_wins_ties=*/true);
}

Var where(Var condition, Var a, Var b) {
  require_one_type(a, b);
  if (condition.type() != ElementType::boolean) throw OperandError("needs a boolean condition");
  return in_memory_order({a, b, condition}, [&](const Vars& x) {
    const Dims dims = broadcast_dims(broadcast_dims(x[0].dims(), x[1].dims()), x[2].dims());
    return a.program->add(std::make_shared<Where>(), {x[2], x[0], x[1]}, {{a.type(), dims}})[0];
  });
}

Var logical_not(Var x) { return equal(x, scalar_like(x, 0)); }

}  // namespace edl::ops
