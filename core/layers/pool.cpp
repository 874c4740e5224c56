// The `pool` layer: [n, width] -> [width], over a sequence's items. An empty sequence gives zeros.
#include <limits>

#include "core/layers/common.h"

namespace edl {
namespace {

Var build_pool(const LayerScope& scope) {
  const Shape shape = scope.shape_of_rank(2, "a sequence of [n, width]");
  const std::string& combiner = scope.settings().text("combiner");
  const Var x = scope.input();
  const Var keep = ops::unsqueeze(mask_or_ones(scope, /*input=*/0), 2);  // False for padding.
  const Var zero = ops::scalar_like(x, 0);
  if (combiner == "max") {
    const Var lowest = ops::scalar_like(x, std::numeric_limits<float>::lowest());
    return ops::where(ops::max(keep, {1}), ops::max(ops::where(keep, x, lowest), {1}), zero);
  }
  const Var items = ops::where(keep, x, zero);
  if (combiner == "last")  // Padding comes first. The slice is {axis, start, count}.
    return ops::reshape(ops::slice(items, {1, shape[0] - 1, 1}), with_batch_axis({shape[1]}));
  const Var sum = ops::sum(items, {1});
  if (combiner == "sum") return sum;
  const Var count = ops::sum(ops::cast(keep, ElementType::float32), {1});
  return sum / ops::at_least(count, ops::scalar_like(x, 1));
}

}  // namespace

LayerKind pool_layer() {
  return {.name = "pool",
          .settings = {{.name = "combiner",
                        .value = "mean",
                        .help = "How the items become one vector; `last` takes the newest.",
                        .choices = {"mean", "sum", "max", "last"}}},
          .build = build_pool};
}

}  // namespace edl
