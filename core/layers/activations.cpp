// The elementwise activation layers.
#include "core/layers/common.h"

namespace edl {
namespace {

LayerKind function_layer(std::string name, Function function) {
  return {std::move(name), {}, [=](const LayerScope& scope) {
            return ops::apply(function, scope.input());
          }};
}

Var build_prelu(const LayerScope& scope) {
  const Var x = scope.input();
  const int64_t slopes = scope.settings().flag("per_channel") ? x.dim(-1).fixed() : 1;
  // The initializer is a constant by default, so every slope starts at 0.25.
  const Var slope = scope.weight("weight", {slopes}, {.scale = 0.25F});
  return ops::where(ops::less(ops::scalar_like(x, 0), x), x, x * slope);
}

}  // namespace

LayerKind relu_layer() { return function_layer("relu", Function::relu); }
LayerKind sigmoid_layer() { return function_layer("sigmoid", Function::sigmoid); }
LayerKind tanh_layer() { return function_layer("tanh", Function::tanh); }
LayerKind gelu_layer() { return function_layer("gelu", Function::gelu); }
LayerKind silu_layer() { return function_layer("silu", Function::silu); }

LayerKind prelu_layer() {
  // A setting is {name, default, help}.
  return {"prelu",
          {{"per_channel", false, "Whether each place of the last axis has its own slope."}},
          build_prelu};
}

}  // namespace edl
