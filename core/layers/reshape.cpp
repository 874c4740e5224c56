// A reshape keeps the values in their order, which for an image is row, column, channel.
#include <algorithm>

#include "core/layers/common.h"

namespace edl {
namespace {

Var build_reshape(const LayerScope& scope) {
  const Shape& requested = scope.settings().integers("shape");
  const int64_t floats = element_count(scope.shape());  // In one record of the input.
  Shape shape = requested;
  const auto inferred = std::ranges::find(shape, -1);
  if (inferred != shape.end()) *inferred = 1;
  scope.check_size(shape, "output");  // Fails if the shape is empty or too large.
  if (inferred != shape.end()) *inferred = floats / element_count(shape);
  if (element_count(shape) != floats) {
    scope.fail("cannot turn its input into " + shape_text(requested),
               "the sizes must multiply to " + std::to_string(floats) + "; one of them may be -1");
  }
  return ops::reshape(scope.input(), with_batch_axis(shape));
}

}  // namespace

LayerKind reshape_layer() {
  const Param shape{.name = "shape",
                    .value = Shape(),
                    .help = "One record's new shape. One size may be -1.",
                    .at_least = -1,
                    .required = true};
  return {"reshape", {shape}, build_reshape};
}

}  // namespace edl
