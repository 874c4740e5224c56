#include "core/layers/common.h"

namespace edl {

LayerKind dropout_layer() {
  const Param rate{.name = "rate",
                   .value = 0.0,
                   .help = "The share of values that training drops.",
                   .at_least = 0,
                   .below = 1,
                   .required = true};
  return {"dropout", {rate}, [](const LayerScope& scope) {
            return ops::dropout(scope.input(), scope.settings().real("rate"),
                                scope.random_stream());
          }};
}

}  // namespace edl
