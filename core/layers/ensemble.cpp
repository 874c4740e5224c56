// The `ensemble` layer: [members, outputs] -> [outputs]. Training gives each member of the ensemble
// its own loss, and a prediction is the mean of the members' probabilities or values.
#include "core/graph/task_outputs.h"
#include "core/layers/common.h"

namespace edl {
namespace {

Var mean_of_members(Var x, Task task) {
  if (task == Task::regression) return ops::mean(x, {1});
  // The logits below omit the division by the number of members, which changes no probability.
  if (task == Task::multiclass) return ops::log_sum_exp(ops::log_softmax(x), {1});
  const auto log_sum_sigmoid = [](Var logits) {
    return ops::log_sum_exp(-ops::apply(Function::softplus, -logits), {1});
  };
  return log_sum_sigmoid(x) - log_sum_sigmoid(-x);
}

Var build_ensemble(const LayerScope& scope) {
  const Schema& schema = scope.graph().schema;
  // `shape()` is the input's, without the batch axis. Named targets mean a multi-task model.
  if (scope.shape().size() != 2 ||
      (schema.has_named_targets() && scope.shape()[1] != schema.output_width())) {
    scope.fail("needs logits of [members, outputs]",
               schema.has_named_targets() ? "give it those of all tasks" : "");
  }
  scope.editor().use_mean_member_loss(scope.input());
  Vars parts = split_by_target(scope.input(), schema.targets);
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = mean_of_members(parts[i], schema.targets[i].task);
  return side_by_side(parts);  // Concatenated along the last axis.
}

}  // namespace

LayerKind ensemble_layer() { return {"ensemble", /*settings=*/{}, build_ensemble}; }

}  // namespace edl
