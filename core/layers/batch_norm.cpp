// Batch normalisation: normalises each channel (the last axis) over all other axes and all records.
#include "core/layers/common.h"

namespace edl {
namespace {

/// A minibatch that is at most half full is normalised by the running statistics if a channel
/// has fewer values than this. The mean of so few values is too noisy: its standard error is above
/// a quarter of their standard deviation.
constexpr int64_t least_values_for_statistics = 16;

Var build_batch_norm(const LayerScope& scope) {
  const Shape shape = {scope.shape().back()};
  const Initializer ones{.scale = 1};
  const auto momentum = static_cast<float>(scope.settings().real("momentum"));
  const std::string mean_name = scope.full_name("running_mean");
  const std::string variance_name = scope.full_name("running_var");
  GraphEditor& editor = scope.editor();
  const ops::BatchNormResult result = ops::batch_norm(
      scope.input(),
      {.weight = scope.weight("weight", shape, ones),
       .bias = scope.weight("bias", shape, {}),
       .running_mean = scope.weight({.name = "running_mean", .shape = shape, .momentum = momentum}),
       .running_variance = scope.weight(
           {.name = "running_var", .shape = shape, .initializer = ones, .momentum = momentum}),
       .epsilon = static_cast<float>(scope.settings().real("eps")),
       .uses_minibatch_statistics =
           !editor.is_frozen(mean_name) || !editor.is_frozen(variance_name),
       .least_in_short_minibatch = least_values_for_statistics});
  // The running statistics move towards these values of the minibatch.
  editor.report_statistic(mean_name, result.mean);
  editor.report_statistic(variance_name, result.variance);
  return result.y;
}

}  // namespace

LayerKind batch_norm_layer() {
  return {"batch_norm",
          {epsilon_setting(),
           {"momentum", 0.1, "How far a step moves the running statistics.", /*at_least=*/0,
            /*at_most=*/1},
           activation_setting()},
          build_batch_norm};
}

}  // namespace edl
