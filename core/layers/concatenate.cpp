// The `concatenate` layer. A *sequence* is an input [records, length, width] with a padding mask.
// An input is *absent* if it is left out, as when the data has no columns for it.
#include <fmt/core.h>

#include "core/layers/common.h"

namespace edl {
namespace {

Var build_concatenate(const LayerScope& scope) {
  const int64_t axis = scope.axis_setting("axis");  // In the result, axis 0 is the records.
  const std::optional<size_t> sequence_input = scope.first_sequence();
  Dims dims = scope.input().dims();
  for (const Var input : scope.inputs()) {
    // A sequence can be joined only to inputs that also have a length and a width.
    if (sequence_input && input.rank() != 3) scope.refuse_sequence(*sequence_input);
    if (input.rank() == std::ssize(dims)) dims[axis] = input.dim(axis);
    if (input.dims() == dims) continue;
    scope.fail(fmt::format("needs inputs that differ only along axis {}", axis - 1),
               "a `flatten` layer makes a vector of any input");
  }
  const Var joined = ops::concatenate(scope.inputs(), axis);
  if (sequence_input && axis == 1) {
    Vars masks(scope.inputs().size());
    for (size_t input = 0; input < masks.size(); ++input) masks[input] = mask_or_ones(scope, input);
    scope.set_mask(ops::concatenate(masks, 1));
  } else {
    scope.pass_masks_on(joined);  // Its mask is the union of the inputs' masks, if they have any.
  }
  return joined;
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
