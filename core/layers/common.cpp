// Settings and building blocks that several layers share.
#include "core/layers/common.h"

#include <cmath>
#include <limits>

namespace edl {
namespace {

Initializer initializer_named(const std::string& name, const Shape& shape) {
  const auto fan_in = static_cast<float>(element_count(shape)) / static_cast<float>(shape[0]);
  const auto fan_out = static_cast<float>(element_count(shape)) / static_cast<float>(shape[1]);
  if (name == "zeros") return {};  // The default initializer is the constant 0.
  if (name == "he_normal") return {Initializer::Kind::normal, std::sqrt(2 / fan_in)};
  return {Initializer::Kind::uniform, std::sqrt(6 / (fan_in + fan_out))};
}

}  // namespace

Param size_setting(std::string name, std::string help) {
  return {.name = std::move(name),
          .value = 1,
          .help = std::move(help),
          .at_least = 1,
          .at_most = max_layer_size,
          .required = true};
}

Param activation_setting() {
  return {.name = "activation",
          .value = "none",
          .help = "A layer to apply to the output.",
          .choices = {"none", "relu", "sigmoid", "tanh", "gelu", "silu", "prelu", "softmax"}};
}

Param epsilon_setting() {
  return {.name = "eps", .value = 1e-5, .help = "Added to the variance.", .at_least = 1e-30};
}

std::vector<Param> with_affine_settings(std::vector<Param> own) {
  own.push_back({"bias", true, "Whether a bias is added."});
  own.push_back({.name = "init",
                 .value = "glorot_uniform",
                 .help = "How the initial weights are drawn.",
                 .choices = {"glorot_uniform", "he_normal", "zeros"}});
  own.push_back(activation_setting());
  return own;
}

// `shape` is PyTorch's [outputs, inputs, window...], and checkpoints store those axes. In memory,
// the weight is laid out as [window..., inputs, outputs].
TensorSpec affine_weight(const LayerScope& scope, std::string name, const Shape& shape,
                         const std::string& init) {
  scope.check_size(shape, name);
  return {.name = std::move(name),
          .shape = shape,
          .initializer = initializer_named(init, shape),
          .stored_axes = shape,
          .memory_order = shape.size() == 2 ? std::vector{1, 0} : std::vector{2, 3, 1, 0}};
}

Var affine(const LayerScope& scope, Var x, int64_t outputs) {
  const Var weight = scope.weight(
      affine_weight(scope, "weight", {outputs, x.dim(-1).fixed()}, scope.settings().text("init")));
  return add_bias(scope, ops::matmul(x, ops::transpose(weight, {1, 0})));
}

Var add_bias(const LayerScope& scope, Var y, const std::string& name) {
  // The empty initializer starts the bias at 0.
  return scope.settings().flag("bias") ? y + scope.weight(name, {y.dim(-1).fixed()}, {}) : y;
}

// The new axes go after the batch axis.
Var with_leading_axes(Var x, int rank) {
  while (x.rank() < rank) x = ops::unsqueeze(x, 1);
  return x;
}

Var with_trailing_axes(Var x, int rank) {
  while (x.rank() < rank) x = ops::unsqueeze(x, -1);
  return x;
}

// The padding mask of the layer's input number `input`, or all true if that is not a sequence.
Var mask_or_ones(const LayerScope& scope, size_t input) {
  if (const Var mask = scope.mask(input)) return mask;
  return ops::broadcast(ops::scalar(scope.editor().program(), 1, ElementType::boolean),
                        with_batch_axis({scope.shape(input)[0]}));
}

Var masked_softmax(Var x, Var keep) {
  const Var lowest = ops::scalar_like(x, std::numeric_limits<float>::lowest());
  return ops::where(keep, ops::softmax(ops::where(keep, x, lowest)), ops::scalar_like(x, 0));
}

}  // namespace edl
