// The 2D convolution layer: [height, width, channels] -> [height', width', filters]
#include <fmt/core.h>

#include "core/layers/window_settings.h"

namespace edl {
namespace {

Var build_conv(const LayerScope& scope) {
  const Settings& settings = scope.settings();
  const int64_t filters = settings.integer("filters");
  const int64_t channels = image_shape(scope)[2];
  ops::WindowOptions window = window_of(scope);
  window.groups = settings.integer("groups");
  if (channels % window.groups != 0 || filters % window.groups != 0) {
    scope.fail(fmt::format("cannot split {} channels and {} filters into {} groups", channels,
                           filters, window.groups),
               "choose `groups` that divides both");
  }
  // PyTorch's weight shape: [filters, channels per group, kernel height, kernel width].
  const Shape shape = {filters, channels / window.groups, window.down.size, window.across.size};
  const Var weight = scope.weight(affine_weight(scope, "weight", shape, settings.text("init")));
  // The empty initializer starts the bias at 0.
  const Var bias = settings.flag("bias") ? scope.weight("bias", {filters}, {}) : Var();
  return ops::convolution(scope.input(), ops::transpose(weight, {2, 3, 1, 0}), bias, window);
}

}  // namespace

LayerKind conv_layer() {
  std::vector<Param> settings = window_settings(/*size=*/3, /*stride=*/1);
  settings.push_back(size_setting("filters", "The channels of the output."));
  // The fields are the name, the default, the help, the minimum and the maximum.
  settings.push_back(
      {"groups", 1, "A filter reads only its group of the channels.", 1, max_layer_size});
  return {"conv", with_affine_settings(std::move(settings)), build_conv};
}

}  // namespace edl
