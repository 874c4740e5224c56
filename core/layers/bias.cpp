// Adds a learnt tensor, initially zero, that has the shape of one record's input. On a sequence it
// acts as a position embedding.
#include "core/layers/common.h"

namespace edl {

LayerKind bias_layer() {
  return {"bias", /*settings=*/{}, [](const LayerScope& scope) {
            return scope.input() + scope.weight("weight", scope.shape(), /*initializer=*/{});
          }};
}

}  // namespace edl
