// The `broadcast` layer repeats each record's tensor along new leading axes and axes of size 1.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_broadcast(const LayerScope& scope) {
  const Dims dims = with_batch_axis(scope.settings().integers("shape"));
  return ops::broadcast(with_leading_axes(scope.input(), static_cast<int>(dims.size())), dims);
}

}  // namespace

LayerKind broadcast_layer() {
  const Param shape{.name = "shape",
                    .value = Shape(),
                    .help = "One record's new shape.",
                    .at_least = 1,
                    .required = true};
  return {"broadcast", {shape}, build_broadcast};
}

}  // namespace edl
