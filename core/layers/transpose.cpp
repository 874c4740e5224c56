#include "core/layers/common.h"

namespace edl {
namespace {

Var build_transpose(const LayerScope& scope) {
  const Shape& stated_order = scope.settings().integers("order");
  if (stated_order.empty() && scope.shape().size() > 1)
    return ops::move_axis(scope.input(), -1, -2);
  ops::Axes order = {0};  // The batch axis stays first, and the user does not count it.
  for (const int64_t axis : stated_order) order.push_back(axis + 1);
  try {
    return ops::transpose(scope.input(), order);
  } catch (const OperandError&) {
    scope.fail("cannot put its axes in the order " + shape_text(stated_order),
               "list each axis of a record once, counting from 0");
  }
}

}  // namespace

LayerKind transpose_layer() {
  return {"transpose",
          {{"order", Shape(), "The axes in their new order; by default the last two swap.",
            /*at_least=*/0, /*at_most=*/max_rank}},
          build_transpose};
}

}  // namespace edl
