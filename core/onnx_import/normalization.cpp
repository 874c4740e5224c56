// Imports the ONNX operators that normalise. `call[i]` is a node's input i. Channels are axis 1.
// `x.axis(a)` checks the axis `a` of `x`, and counts a negative one from the end.
#include "core/graph/graph_editor.h"
#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

float epsilon_of(const Call& call) { return call.node.real("epsilon", 1e-5F); }
Var std_dev(Var variance, const Call& call) {
  return ops::apply(Function::sqrt, variance + epsilon_of(call));
}

/// Among the model's weights, only a running mean or variance has a `momentum`.
bool is_running_statistic(const Call& call, size_t index) {
  const auto spec = call.context.file.weight_specs.find(call.node.input(index));
  return spec != call.context.file.weight_specs.end() && spec->second.momentum.has_value();
}

/// The inputs are x, the scale, the shift, the running mean and the running variance.
/// Ignores `training_mode`, which PyTorch's dynamo exporter sets to 0 even for a training model.
Var normalize_batch(const Call& call) {
  const Var x = ops::move_axis(call[0], 1, -1);
  if (!is_running_statistic(call, 3) || !is_running_statistic(call, 4)) {
    return ops::move_axis(((x - call[3]) * (call[1] / std_dev(call[4], call))) + call[2], -1, 1);
  }
  // Training updates the running statistics. With `in_turn`, nodes that share a statistic update it
  // one after the other, as in PyTorch.
  GraphEditor& editor = call.context.editor;
  const std::string& mean = call.node.inputs[3];
  const std::string& variance = call.node.inputs[4];
  // edl sets `eval_mode_attribute` on a node exported in eval mode while other nodes were training.
  const bool stays_in_eval = call.node.integer(eval_mode_attribute, 0) != 0 ||
                             (editor.is_frozen(mean) && editor.is_frozen(variance));
  const ops::BatchNormResult result =
      ops::batch_norm(x, {call[1], call[2], call[3], call[4], epsilon_of(call),
                          /*uses_minibatch_statistics=*/!stays_in_eval});
  editor.report_statistic(mean, result.mean, /*in_turn=*/true);
  editor.report_statistic(variance, result.variance, /*in_turn=*/true);
  return ops::move_axis(result.y, -1, 1);
}

/// Normalises `x` along its last axis, without a scale or a shift.
Var standardized(Var x, const Call& call) {
  const auto filled = [&](double value) {
    return ops::broadcast(ops::scalar_like(x, value), {x.dim(-1)});
  };
  return ops::layer_norm(x, filled(1), filled(0), epsilon_of(call));
}

Var scaled_and_shifted(Var x, const Call& call) {
  return (x * reshape_along_axis(call[1], 1, x.rank())) + reshape_along_axis(call[2], 1, x.rank());
}

Var normalize_groups(const Call& call, Size groups, bool scale_per_group) {
  const Var x = call[0];
  const std::optional<Size> group_size = exact_quotient(as_matrix(x, x.axis(1)).dim(1), groups);
  require(group_size.has_value(), "has groups that do not divide its channels");
  const Var y = standardized(ops::reshape(x, {x.dim(0), groups, *group_size}), call);
  return scale_per_group ? ops::reshape(scaled_and_shifted(y, call), x.dims())
                         : scaled_and_shifted(ops::reshape(y, x.dims()), call);
}

/// Opset 18 has a scale for each group, and opset 21 for each channel.
Var group_norm(const Call& call) {
  return normalize_groups(call, call.node.integer("num_groups", 0),
                          call[1].dim(0) != call[0].dim(1));
}

Vars normalize_layer(const Call& call) {
  const Var x = call[0];
  const int axis = x.axis(call.node.integer("axis", -1));
  const Dims inner(x.dims().begin() + axis, x.dims().end());
  const auto flattened = [&](Var v) {
    return ops::reshape(ops::broadcast(v, inner), {element_count(inner)});
  };
  const Var shift = call.has(2) ? call[2] : ops::scalar_like(x, 0);
  const Var rows = inner.size() == 1 ? x : as_matrix(x, axis);
  const Var y = ops::reshape(
      ops::layer_norm(rows, flattened(call[1]), flattened(shift), epsilon_of(call)), x.dims());
  // Outputs 1 and 2 are the mean and the inverse standard deviation.
  if (!call.wants_output(1) && !call.wants_output(2)) return {y};
  const ops::Axes axes = axes_between(axis, x.rank());
  const Var mean = ops::mean(x, axes, /*keep_axes=*/true);
  return {y, mean,
          ops::scalar_like(x, 1) /
              std_dev(ops::mean((x - mean) * (x - mean), axes, /*keep_axes=*/true), call)};
}

Var normalize_length(const Call& call) {
  const Var x = call[0];
  const ops::Axes axes{call.node.integer("axis", -1)};
  const Var length = call.node.integer("p", 2) == 1
                         ? ops::sum(ops::apply(Function::abs, x), axes, /*keep_axes=*/true)
                         : sqrt_with_safe_gradient(ops::sum(x * x, axes, /*keep_axes=*/true));
  return x / ops::where(ops::cast(length, ElementType::boolean), length, ops::scalar_like(x, 1));
}

Var normalize_moments(const Call& call) {
  const ops::Axes axes = call.node.integers("axes", {0, 2, 3});
  const Var centered = call[0] - ops::mean(call[0], axes, /*keep_axes=*/true);
  return centered /
         (sqrt_with_safe_gradient(ops::mean(centered * centered, axes, /*keep_axes=*/true)) + 1e-9);
}

Var local_response_norm(const Call& call) {
  const Var x = call[0];
  const int64_t size = call.node.integer("size", 0);
  require(size > 0, "needs a `size`");
  // Lays the channels along the width of an image, so that horizontal pooling sums neighbours.
  const Var planes =
      ops::reshape(x * x, {x.dim(0), 1, x.dim(1), as_matrix(x, x.axis(1) + 1).dim(1)});
  const Var sums = ops::sum_pool(
      planes,
      {.across = {.size = size, .padding_before = (size - 1) / 2, .padding_after = size / 2}},
      call.node.real("alpha", 1e-4F) / static_cast<float>(size));
  return x / ops::apply(Binary::power, ops::reshape(sums, x.dims()) + call.node.real("bias", 1),
                        ops::scalar_like(x, call.node.real("beta", 0.75F)));
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", normalize_batch},
      {"GroupNormalization", group_norm},
      {"InstanceNormalization",
       [](const Call& call) {
         return normalize_groups(call, call[0].dim(1), /*scale_per_group=*/true);
       }},
      {"LRN", local_response_norm},
      {"LayerNormalization", normalize_layer},
      {"LpNormalization", normalize_length},
      {"MeanVarianceNormalization", normalize_moments},
  };
}

}  // namespace edl::onnx_import
