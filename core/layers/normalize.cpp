// Scales each vector along the last axis to length 1, so that a dot product is a cosine, and then
// divides the vector by a temperature.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_normalize(const LayerScope& scope) {
  constexpr double least_square = 1e-12;  // Keeps the gradient of a vector of zeros finite.
  const Var x = scope.input();
  const Var square = ops::sum(x * x, {-1}, /*keep_axes=*/true);
  const Var length = ops::apply(Function::sqrt, square + least_square);
  return x / (length * scope.settings().real("temperature"));
}

}  // namespace

LayerKind normalize_layer() {
  return {.name = "normalize",
          .settings = {{"temperature", 1.0, "Divides the vector once its length is 1.",
                        /*at_least=*/0.001, /*at_most=*/1000}},
          .build = build_normalize};
}

}  // namespace edl
