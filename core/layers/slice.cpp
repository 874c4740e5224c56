// The `slice` layer: takes a range of one axis, like Python's [start:end:step].
#include <algorithm>

#include "core/layers/common.h"

namespace edl {
namespace {

Var build_slice(const LayerScope& scope) {
  const int64_t axis = scope.axis_setting("axis");
  const int64_t length = scope.input().dim(axis).fixed();  // Must not depend on the batch size.
  const auto bound = [&](const char* name) {
    const int64_t index = scope.settings().integer(name);
    return std::clamp<int64_t>(index < 0 ? index + length : index, 0, length);
  };
  const int64_t step = scope.settings().integer("step");
  const int64_t count = ceil_div(std::max<int64_t>(bound("end") - bound("start"), 0), step);
  return ops::slice(scope.input(), {axis, bound("start"), count, step});
}

}  // namespace

// Each setting is {name, default, help, minimum, maximum}.
LayerKind slice_layer() {
  return {"slice",
          {{"axis", 0, "The axis of a record to cut."},
           {"start", 0, "The first place; a negative one counts from the end."},
           {"end", max_tensor_elements, "The first place that is left out."},
           {"step", 1, "The distance between the places that are taken.", 1, max_layer_size}},
          build_slice};
}

}  // namespace edl
