// DCN-v2's cross layer: x₀ ⊙ (W x + b) + x.
// The inputs are x₀ and x. Given only one input, the layer uses it as both x₀ and x.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_cross(const LayerScope& scope) {
  // The two strings are for the error if the input has another rank.
  const int64_t width = scope.shape_of_rank(1, "a vector", "put a `flatten` layer before it")[0];
  scope.require_equal_inputs();
  const Var x = scope.inputs().back();
  return (scope.input() * affine(scope, x, width)) + x;
}

}  // namespace

LayerKind cross_layer() {
  return {"cross", with_affine_settings({}), build_cross, /*least_inputs=*/1, /*most_inputs=*/2};
}

}  // namespace edl
