// Normalises each vector along the last axis.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_layer_norm(const LayerScope& scope) {
  const Shape shape = {scope.shape().back()};
  // The weight is initialised to ones, and the bias to zeros.
  const Var weight = scope.weight("weight", shape, {.scale = 1});
  return ops::layer_norm(scope.input(), weight, scope.weight("bias", shape, {}),
                         static_cast<float>(scope.settings().real("eps")));
}

}  // namespace

LayerKind layer_norm_layer() {
  return {"layer_norm", {epsilon_setting(), activation_setting()}, build_layer_norm};
}

}  // namespace edl
