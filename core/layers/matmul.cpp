// The `matmul` layer: the matrix product of two inputs, record by record, by NumPy's rules. Axis 0
// counts the records, so an input of rank 2 is a vector. The product of two vectors has shape [1].
#include <algorithm>

#include "core/layers/common.h"

namespace edl {
namespace {

Var build_matmul(const LayerScope& scope) {
  const Var a = scope.input();
  const Var b = scope.inputs()[1];
  const int rank = std::max({a.rank(), b.rank(), 3});
  // A vector `b` becomes a column. Then both inputs get axes of size 1 after axis 0, until their
  // ranks match, so a vector `a` becomes a row.
  const Var product =
      ops::matmul(with_leading_axes(a, rank), with_leading_axes(with_trailing_axes(b, 3), rank));
  Dims dims = product.dims();
  if (a.rank() == 2) dims.erase(dims.end() - 2);
  if (b.rank() == 2 && dims.size() > 2) dims.pop_back();
  return ops::reshape(product, dims);
}

}  // namespace

LayerKind matmul_layer() {
  return {.name = "matmul", .build = build_matmul, .least_inputs = 2, .most_inputs = 2};
}

}  // namespace edl
