#include <fmt/core.h>

#include "core/layers/common.h"

namespace edl {
namespace {

Var build_concatenate(const LayerScope& scope) {
  const int64_t axis = scope.axis_setting("axis");
  Dims dims = scope.input().dims();
  for (const Var input : scope.inputs()) {
    if (input.rank() == std::ssize(dims)) dims[axis] = input.dim(axis);
    if (input.dims() == dims) continue;
    scope.fail(fmt::format("needs inputs that differ only along axis {}", axis - 1),
               "a `flatten` layer makes a vector of any input");
  }
  return ops::concatenate(scope.inputs(), axis);
}

}  // namespace

LayerKind concatenate_layer() {
  return {.name = "concatenate",
          .settings = {{"axis", -1, "The axis of a record to join along; -1 is the last."}},
          .build = build_concatenate,
          .least_inputs = 2,
          .most_inputs = any_input_count,
          .skips_absent_inputs = true};
}

}  // namespace edl
