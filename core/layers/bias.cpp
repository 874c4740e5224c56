// Adds a learnt number to each place of a record, such as the positions of a sequence.
#include "core/layers/common.h"

namespace edl {

LayerKind bias_layer() {
  return {"bias", {}, [](const LayerScope& scope) {
            return scope.input() + scope.weight("weight", scope.shape(), {});
          }};
}

}  // namespace edl
