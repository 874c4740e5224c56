// Dot products: of two vectors, or of every pair in [fields, dim], as in DLRM.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_dot(const LayerScope& scope) {
  const Shape shape = scope.shape();  // Of the first input, without the batch axis.
  const bool two_vectors = scope.inputs().size() == 2 && shape.size() == 1;
  const bool many_vectors = scope.inputs().size() == 1 && shape.size() == 2 && shape[0] > 1;
  if (!two_vectors && !many_vectors) {
    scope.fail("needs two vectors, or one input of [fields, dim] with two or more fields",
               /*hint=*/"");
  }
  scope.require_equal_inputs();
  const Var x = scope.input();
  if (two_vectors) return ops::sum(x * scope.inputs()[1], {1}, /*keep_axes=*/true);

  const int64_t fields = shape[0];
  const Var products = ops::matmul(x, ops::move_axis(x, 1, 2));
  std::vector<int64_t> pairs;  // (1, 0), (2, 0), (2, 1), (3, 0), ...
  for (int64_t i = 1; i < fields; ++i) {
    for (int64_t j = 0; j < i; ++j) pairs.push_back((i * fields) + j);
  }
  return ops::gather(ops::reshape(products, with_batch_axis({fields * fields})),
                     ops::integers(*x.program, {std::ssize(pairs)}, pairs), 1);
}

}  // namespace

LayerKind dot_layer() {
  return {"dot", /*settings=*/{}, build_dot, /*least_inputs=*/1, /*most_inputs=*/2};
}

}  // namespace edl
