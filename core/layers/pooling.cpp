// The pooling layers: maxima, means and sums over a window, a whole image, or one axis.
#include "core/layers/window_settings.h"

namespace edl {
namespace {

Var build_max_pool(const LayerScope& scope) {
  return ops::max_pool(scope.input(), window_of(scope));
}

/// Padding counts as zeros, as in PyTorch.
Var build_average_pool(const LayerScope& scope) {
  const ops::WindowOptions window = window_of(scope);
  const auto window_area = static_cast<float>(window.down.size * window.across.size);
  return ops::sum_pool(scope.input(), window, 1 / window_area);
}

Var build_global_max_pool(const LayerScope& scope) {
  const Shape image = image_shape(scope);
  const ops::WindowOptions whole{{.size = image[0]}, {.size = image[1]}};
  return ops::reshape(ops::max_pool(scope.input(), whole), with_batch_axis({image[2]}));
}

Var build_global_average_pool(const LayerScope& scope) {
  const Dims dims = with_batch_axis({image_shape(scope)[2]});
  return ops::reshape(ops::mean(scope.input(), {1, 2}, /*keep_axes=*/true), dims);
}

Var build_sum(const LayerScope& scope) {
  // `axis` counts the batch axis, which the setting and `scope.shape()` leave out.
  const int64_t axis = scope.axis_setting("axis");
  Var x = scope.input();
  // The input has a mask if it is a padded sequence. The padding must not count in the sum.
  if (const Var mask = scope.mask(/*input=*/0)) {
    if (axis != 1) scope.refuse_sequence(/*input=*/0);
    x = ops::where(ops::unsqueeze(mask, 2), x, ops::scalar_like(x, 0));
  }
  return ops::sum(x, {axis}, /*keep_axes=*/scope.shape().size() == 1);
}

}  // namespace

// The next two layers default to a window of size 2 and stride 0, which means the window's size.
LayerKind max_pool_layer() { return {"max_pool", window_settings(2, 0), build_max_pool}; }
LayerKind average_pool_layer() {
  return {"average_pool", window_settings(2, 0), build_average_pool};
}
LayerKind global_max_pool_layer() { return {"global_max_pool", {}, build_global_max_pool}; }

LayerKind global_average_pool_layer() {
  return {"global_average_pool", {}, build_global_average_pool};
}

LayerKind sum_layer() {
  return {"sum", {{"axis", 0, "The axis of a record to add along."}}, build_sum};
}

}  // namespace edl
