// The `fm` layer, [fields, dim] -> [dim]: the factorisation-machine term, which sums the
// elementwise products of all pairs of field vectors. A `sum` layer can reduce it to one number.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_fm(const LayerScope& scope) {
  if (scope.shape().size() != 2) {
    scope.fail("needs vectors of one size, as [fields, dim]",
               "feed it an `embedding` layer whose features all have the same `embedding_dim`");
  }
  // Directly after an `embedding` layer, the term reads the embedding rows before they are pooled
  // (that layer's `bags`), so the ids within one list-valued feature form pairs too.
  if (scope.input_layer().type == "embedding") {
    return ops::embedding_pairs(scope.editor().program(), scope.input_layer().bags);
  }
  const Var fields = scope.input();
  return ops::sum(fields * (ops::sum(fields, {1}, /*keep_axes=*/true) - fields), {1}) * 0.5;
}

}  // namespace

LayerKind fm_layer() { return {"fm", {}, build_fm}; }

}  // namespace edl
