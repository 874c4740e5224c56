// Flattens a record to a vector. An image's values take PyTorch's order: channel, row, column.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_flatten(const LayerScope& scope) {
  const Var x = scope.input();
  // Images arrive as [records, height, width, channels], so the channels move to axis 1.
  return ops::reshape(x.rank() == 4 ? ops::move_axis(x, 3, 1) : x,
                      with_batch_axis({element_count(scope.shape())}));
}

}  // namespace

LayerKind flatten_layer() { return {"flatten", {}, build_flatten}; }

}  // namespace edl
