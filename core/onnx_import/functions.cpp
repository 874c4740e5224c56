// Imports ONNX's mathematical functions of one operand. `call[0]` is a node's first input.
#include <cmath>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

template <Function Kind>
Var elementwise_function(const Call& call) {
  return ops::apply(Kind, call[0]);
}

template <Var (*Formula)(Var)>
Var formula(const Call& call) {
  return Formula(call[0]);
}

Var square_root(Var x) { return ops::apply(Function::sqrt, x); }
Var reciprocal(Var x) { return ops::scalar_like(x, 1) / x; }
Var negative(Var x) { return -x; }
Var ceiling(Var x) { return -ops::apply(Function::floor, -x); }
Var is_nan(Var x) { return ops::logical_not(ops::equal(x, x)); }

Var absolute(Var x) {
  return x.type() == ElementType::float32 ? ops::apply(Function::abs, x)
                                          : ops::apply(Binary::maximum, x, -x);
}

Var sign(Var x) {
  const Var zero = ops::scalar_like(x, 0);
  return ops::cast(greater(x, zero), x.type()) - ops::cast(ops::less(x, zero), x.type());
}

Var is_infinite(const Call& call) {
  // Both attributes default to 1. A sign that is turned off is compared with NaN, so never matches.
  const auto is = [&](const char* attribute, double value) {
    return ops::equal(
        call[0], ops::scalar(call.program(), call.node.integer(attribute, 1) == 0 ? NAN : value));
  };
  return ops::apply(Binary::maximum, is("detect_positive", INFINITY),
                    is("detect_negative", -INFINITY));
}

Var tangent(Var x) { return ops::apply(Function::sin, x) / ops::apply(Function::cos, x); }
Var hyperbolic_cosine(Var x) { return (ops::exp(x) + ops::exp(-x)) * 0.5; }
Var hyperbolic_sine(Var x) { return ops::apply(Function::tanh, x) * hyperbolic_cosine(x); }
Var inverse_cosh(Var x) { return ops::log(x + square_root((x - 1) * (x + 1))); }
Var inverse_tanh(Var x) { return ops::log((x + 1) / (1 - x)) * 0.5; }

Var inverse_sinh(Var x) {
  const Var nonzero_sign = ops::where(ops::less(x, ops::scalar_like(x, 0)), ops::scalar_like(x, -1),
                                      ops::scalar_like(x, 1));
  return nonzero_sign * ops::log((x * nonzero_sign) + square_root((x * x) + 1));
}

/// Halves the angle three times, after which five terms of the Taylor series are exact for floats.
Var arc_tangent(Var x) {
  x = ops::at_most(ops::at_least(x, ops::scalar_like(x, -1e18)), ops::scalar_like(x, 1e18));
  for (int i = 0; i < 3; ++i) x = x / (square_root((x * x) + 1) + 1);
  const Var square = x * x;
  Var series = ops::scalar_like(x, 1.0 / 9);
  for (const double odd : {7, 5, 3, 1}) series = (1 / odd) - (square * series);
  return x * series * 8;
}

Var arc_sine(Var x) { return arc_tangent(x / (square_root((1 - x) * (x + 1)) + 1)) * 2; }
Var arc_cosine(Var x) { return arc_tangent(square_root((1 - x) / (x + 1))) * 2; }

}  // namespace

Operators function_operators() {
  return {
      {"Abs", formula<absolute>},
      {"Acos", formula<arc_cosine>},
      {"Acosh", formula<inverse_cosh>},
      {"Asin", formula<arc_sine>},
      {"Asinh", formula<inverse_sinh>},
      {"Atan", formula<arc_tangent>},
      {"Atanh", formula<inverse_tanh>},
      {"Ceil", formula<ceiling>},
      {"Cos", elementwise_function<Function::cos>},
      {"Cosh", formula<hyperbolic_cosine>},
      {"Erf", elementwise_function<Function::erf>},
      {"Exp", elementwise_function<Function::exp>},
      {"Floor", elementwise_function<Function::floor>},
      {"HardSwish", elementwise_function<Function::hard_swish>},
      {"IsInf", is_infinite},
      {"IsNaN", formula<is_nan>},
      {"Log", elementwise_function<Function::log>},
      {"Neg", formula<negative>},
      {"Reciprocal", formula<reciprocal>},
      {"Round", elementwise_function<Function::round>},
      {"Sign", formula<sign>},
      {"Sin", elementwise_function<Function::sin>},
      {"Sinh", formula<hyperbolic_sine>},
      {"Softplus", elementwise_function<Function::softplus>},
      {"Sqrt", elementwise_function<Function::sqrt>},
      {"Tan", formula<tangent>},
      {"Tanh", elementwise_function<Function::tanh>},
  };
}

}  // namespace edl::onnx_import
