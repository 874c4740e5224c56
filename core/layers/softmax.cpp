// The softmax along the last axis. A second input is a mask, with 0 for the elements to leave out.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_softmax(const LayerScope& scope) {
  const Var x = scope.input();
  if (scope.inputs().size() == 1) return ops::softmax(x);
  // A mask with fewer axes than `x` gets axes of size 1 after its batch axis.
  const Var keep = with_leading_axes(ops::cast(scope.inputs()[1], ElementType::boolean), x.rank());
  return masked_softmax(x, ops::broadcast(keep, x.dims()));
}

}  // namespace

LayerKind softmax_layer() {
  return {.name = "softmax", .build = build_softmax, .least_inputs = 1, .most_inputs = 2};
}

}  // namespace edl
