// A query q (the target) and a sequence [n, width] -> [width]: the mean of the items k, weighted by
// the softmax of score(relu(hidden([q, k, q − k, q ⊙ k]))), as in the Deep Interest Network.
// `hidden` and `score` have nn.Linear's weights. `score` has no bias: a softmax would cancel it.
#include <fmt/core.h>

#include "core/layers/common.h"

namespace edl {
namespace {

Var build_target_attention(const LayerScope& scope) {
  // Input 0 is the target, which must not be a sequence. Only a sequence has a padding mask.
  if (scope.mask(0)) scope.refuse_sequence(0);
  const Var items = scope.inputs()[1];
  if (items.rank() != 3) scope.fail("needs a target, and then a sequence of [n, width]", "");
  const int64_t width = items.dim(2).fixed();
  const int64_t units = scope.settings().integer("units");
  if (element_count(scope.shape(/*input=*/0)) != width) {
    scope.fail(fmt::format("needs a target of {} numbers, like an item of its sequence", width),
               "embed both with the same `dim`, and with their columns in the same order");
  }
  const Var target = ops::reshape(scope.input(), with_batch_axis({width}));

  const Var hidden = ops::transpose(
      scope.weight(affine_weight(scope, "hidden.weight", {units, 4 * width}, "glorot_uniform")),
      {1, 0});
  const Var bias = scope.weight("hidden.bias", {units}, {});  // Starts at 0.
  const Var score =
      scope.weight(affine_weight(scope, "score.weight", {1, units}, "glorot_uniform"));
  // `part(0)` to `part(3)` are the weights of q, k, q − k and q ⊙ k.
  // The weights of q − k are folded into those of q and of k, and q is multiplied once per record.
  const auto part = [&](int64_t index) { return ops::slice(hidden, {0, index * width, width}); };
  return ops::target_attention(items, target, ops::matmul(target, part(0) + part(2)) + bias,
                               ops::concatenate({part(1) - part(2), part(3), score}, 0),
                               mask_or_ones(scope, /*input=*/1));
}

}  // namespace

LayerKind target_attention_layer() {
  // A setting has a name, a default, a help text, a minimum and a maximum.
  return {
      .name = "target_attention",
      .settings = {{"units", 32, "The width of the layer that scores an item.", 1, max_layer_size}},
      .build = build_target_attention,
      .least_inputs = 2,
      .most_inputs = 2};
}

}  // namespace edl
