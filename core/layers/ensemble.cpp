// [members, outputs] -> [outputs]. Training gives each member a loss of its own, and a prediction
// is the mean of the members' probabilities or values.
#include "core/layers/common.h"

namespace edl {
namespace {

Var build_ensemble(const LayerScope& scope) {
  if (scope.shape().size() != 2) scope.fail("needs logits of [members, outputs]", "");
  const Var x = scope.input();
  scope.editor().train_members(x);
  const Task task = scope.graph().schema.targets.front().task;
  if (task == Task::regression) return ops::mean(x, {1});
  // These logits leave out the division by the members, which changes no probability.
  if (task == Task::multiclass) return ops::log_sum_exp(ops::log_softmax(x), {1});
  const auto log_of_total = [](Var logits) {
    return ops::log_sum_exp(-ops::apply(Function::softplus, -logits), {1});
  };
  return log_of_total(x) - log_of_total(-x);
}

}  // namespace

LayerKind ensemble_layer() { return {"ensemble", {}, build_ensemble}; }

}  // namespace edl
