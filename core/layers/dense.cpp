// The fully connected layer: [..., inputs] -> [..., units].
#include "core/layers/common.h"

namespace edl {
namespace {

/// A dense layer that follows the `flatten` of an image. `flatten` reorders the image to have its
/// channels first. This function reads the image from before the `flatten`, and reorders the weight
/// in memory instead, so that training steps move no data.
Var dense_of_image(const LayerScope& scope, Var image, int64_t units) {
  const int64_t inputs = scope.shape()[0];  // The length of one flattened image.
  const int64_t channels = image.dim(3).fixed();
  TensorSpec spec = affine_weight(scope, "weight", {units, inputs}, scope.settings().text("init"));
  // Checkpoints hold the weight as [units, channels, pixels], and memory has those axes reversed.
  spec.stored_axes = {units, channels, inputs / channels};
  spec.memory_order = {2, 1, 0};
  const Var by_pixel =
      ops::transpose(ops::reshape(scope.weight(spec), dims_of(spec.stored_axes)), {2, 1, 0});
  return add_bias(scope, ops::matmul(ops::reshape(image, scope.input().dims()),
                                     ops::reshape(by_pixel, {inputs, units})));
}

Var build_dense(const LayerScope& scope) {
  const int64_t units = scope.settings().integer("units");
  if (const GraphLayer& producer = scope.input_layer(); producer.type == "flatten") {
    const Var unflattened =
        scope.editor().program().var(scope.graph().layers[producer.inputs[0]].output_id);
    // An image is [records, height, width, channels]. With one channel, nothing is reordered.
    if (unflattened.rank() == 4 && unflattened.dim(3) != 1)
      return dense_of_image(scope, unflattened, units);
  }
  return affine(scope, scope.input(), units);
}

}  // namespace

LayerKind dense_layer() {
  return {"dense", with_affine_settings({size_setting("units", "The width of the output.")}),
          build_dense};
}

}  // namespace edl
