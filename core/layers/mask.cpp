// The `mask` and `apply_mask` layers. A mask has a number for each position of a sequence [n, ...]:
// 0 for padding, and otherwise 1.
#include "core/layers/common.h"

namespace edl {
namespace {

/// A sequence input comes with a mask. In any other input, a position whose values are all zero
/// counts as padding, since padding and missing ids are zeros.
Var build_mask(const LayerScope& scope) {
  if (const Var mask = scope.mask(/*input=*/0)) return ops::cast(mask, ElementType::float32);
  const Shape shape = scope.shape();  // Of one record, without the batch axis.
  const Var positions =
      ops::reshape(scope.input(), with_batch_axis({shape[0], element_count(shape) / shape[0]}));
  return ops::cast(ops::max(ops::cast(positions, ElementType::boolean), {2}), ElementType::float32);
}

Var build_apply_mask(const LayerScope& scope) {
  const Var x = scope.input();
  if (scope.shape(/*input=*/1) != Shape{scope.shape()[0]}) {
    scope.fail("needs a sequence of [n, ...] and a mask of [n]", "");
  }
  const Var keep = with_trailing_axes(ops::cast(scope.inputs()[1], ElementType::boolean), x.rank());
  return ops::where(keep, x, ops::scalar_like(x, scope.settings().real("value")));
}

}  // namespace

LayerKind mask_layer() { return {"mask", {}, build_mask}; }

LayerKind apply_mask_layer() {
  return {"apply_mask",
          {{"value", 0.0, "What the padding becomes."}},
          build_apply_mask,
          /*least_inputs=*/2,
          /*most_inputs=*/2};
}

}  // namespace edl
