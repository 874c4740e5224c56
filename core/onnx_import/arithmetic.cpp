// Imports ONNX's arithmetic, comparison and logic operators, and Cast, Identity and If. A `Call` is
// one ONNX node being imported, and `call[i]` is its i-th input. An attribute is read with
// `call.node.integer(name, default)`.
#include <cmath>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

template <Binary Operation>
Var binary(const Call& call) {
  return ops::apply(Operation, call[0], call[1]);
}

template <Binary Operation>
Var binary_swapped(const Call& call) {
  return ops::apply(Operation, call[1], call[0]);
}

template <Binary Operation>
Var fold_all(const Call& call) {
  Var result;
  for (const Var x : call.all_inputs()) result = result ? ops::apply(Operation, result, x) : x;
  return result;
}

/// ONNX writes SiLU as x · sigmoid(x), so that product is imported as one SiLU.
Var multiply(const Call& call) {
  // `sigmoid_arguments` maps each imported sigmoid's result to its argument.
  const auto sigmoid = call.context.sigmoid_arguments.find(call[1].id);
  if (sigmoid != call.context.sigmoid_arguments.end() && sigmoid->second.id == call[0].id) {
    return ops::apply(Function::silu, call[0]);
  }
  return call[0] * call[1];
}

Var modulo(const Call& call) {
  const Var x = call[0];
  // With `fmod` the result has the dividend's sign, and without it the divisor's.
  if (call.node.integer("fmod", 0) == 0) return ops::apply(Binary::remainder, x, call[1]);
  const auto magnitude = [](Var v) { return ops::apply(Binary::maximum, v, -v); };
  const Var is_negative = ops::less(x, ops::scalar_like(x, 0));
  const Var rest =
      ops::apply(Binary::remainder, ops::where(is_negative, -x, x), magnitude(call[1]));
  return ops::where(is_negative, -rest, rest);
}

Var power(const Call& call) {
  const Var x = call[0];
  const std::optional<double> exponent =
      call[1].rank() <= x.rank() ? known_number(call[1]) : std::nullopt;
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  const Var base = ops::cast(x, ElementType::float32);
  const Var result =
      exponent == 0.5 ? ops::apply(Function::sqrt, base)
                      : ops::apply(Binary::power, base, ops::cast(call[1], ElementType::float32));
  if (x.type() == ElementType::float32) return result;
  // Whole powers of integers must not be cut to the integer below by a rounding error.
  return ops::cast(call[1].type() == ElementType::float32 ? result * 1.000001
                                                          : ops::apply(Function::round, result),
                   x.type());
}

Var clip(const Call& call) {
  Var x = call[0];
  // Clip(0, 6) is taken for ReLU6, which passes no gradient at 0, unlike PyTorch's clamp.
  const bool is_relu6 = x.type() == ElementType::float32 && call.has(1) && call.has(2) &&
                        known_number(call[1]) == 0 && known_number(call[2]) == 6;
  if (call.has(1)) x = is_relu6 ? ops::relu(x) : ops::at_least(x, call[1]);
  return call.has(2) ? ops::at_most(x, call[2]) : x;
}

Var cast_to(const Call& call) {
  const std::optional<ElementType> type = element_type_of(call.node.integer("to", 0));
  require(type.has_value(), "casts to an unsupported type");
  return ops::cast(call[0], *type);
}

Var identity(const Call& call) {
  // edl sets this attribute on nodes that stay in eval mode, and on PyTorch's `detach()`.
  const bool detaches =
      call.node.integer(eval_mode_attribute, 0) != 0 && call[0].type() == ElementType::float32;
  return detaches ? ops::stop_gradient(call[0]) : call[0];
}

Vars branch(const Call& call) {
  const bool condition = call.number(0) != 0;  // Input 0 must be a constant.
  const Attribute* taken = call.node.find_attribute(condition ? "then_branch" : "else_branch");
  require(taken != nullptr && taken->body.has_value(), "lacks a branch");
  return call.context.add_branch(*taken->body);
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Add", binary<Binary::add>},
      {"And", binary<Binary::minimum>},
      {"Cast", cast_to},
      {"CastLike", [](const Call& call) { return ops::cast(call[0], call[1].type()); }},
      {"Clip", clip},
      {"Div", binary<Binary::divide>},
      {"Equal", binary<Binary::equal>},
      {"Greater", binary_swapped<Binary::less>},
      {"GreaterOrEqual", binary_swapped<Binary::less_or_equal>},
      {"Identity", identity},
      {"If", branch},
      {"Less", binary<Binary::less>},
      {"LessOrEqual", binary<Binary::less_or_equal>},
      {"Max", fold_all<Binary::maximum>},
      {"Mean",
       [](const Call& call) {
         return fold_all<Binary::add>(call) / static_cast<double>(call.inputs.size());
       }},
      {"Min", fold_all<Binary::minimum>},
      {"Mod", modulo},
      {"Mul", multiply},
      {"Not", [](const Call& call) { return ops::logical_not(call[0]); }},
      {"Or", binary<Binary::maximum>},
      {"Pow", power},
      {"Sub", binary<Binary::subtract>},
      {"Sum", fold_all<Binary::add>},
      {"Where", [](const Call& call) { return ops::where(call[0], call[1], call[2]); }},
      {"Xor", [](const Call& call) { return ops::logical_not(ops::equal(call[0], call[1])); }},
  };
}

}  // namespace edl::onnx_import
