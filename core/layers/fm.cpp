// The factorisation-machine term of [fields, dim]: the products of all pairs of vectors, added up.
// The output has one number per dimension; a `sum` layer adds them.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_fm(const LayerScope& scope) {
  if (scope.shape().size() != 2) {
    scope.fail("needs vectors of one size, as [fields, dim]",
               "feed it an `embedding` layer whose features all have the same `embedding_dim`");
  }
  // Directly after an embedding the term reads table rows, so ids within one list form pairs too.
  if (scope.producer().type == "embedding") {
    return ops::embedding_pairs(scope.editor().program(), scope.producer().bags);
  }
  const Var e = scope.input();
  return ops::sum(e * (ops::sum(e, {1}, /*keep_axes=*/true) - e), {1}) * 0.5;
}

}  // namespace

LayerKind fm_layer() { return {"fm", {}, build_fm}; }

}  // namespace edl
