// The `repeat` layer copies each record's values `count` times: [...] -> [count, ...]. It gives the
// same input to each expert of a mixture, or to each member of an ensemble.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_repeat(const LayerScope& scope) {
  Shape shape = scope.shape();  // The input's shape, without the batch axis.
  shape.insert(shape.begin(), scope.settings().integer("count"));
  scope.check_size(shape, "output");
  return ops::broadcast(ops::unsqueeze(scope.input(), 1), with_batch_axis(shape));
}

}  // namespace

LayerKind repeat_layer() {
  return {"repeat", {size_setting("count", "The number of copies.")}, build_repeat};
}

}  // namespace edl
