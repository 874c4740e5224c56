// A layer that takes the logits a and b of two events, and gives the logit y that both happen:
// sigmoid(y) = sigmoid(a) sigmoid(b).
#include "core/layers/common.h"

namespace edl {
namespace {

/// The odds against both happening are e^-y = e^-a + e^-b + e^-(a + b). Their logarithm is taken
/// with log-sum-exp, so that small probabilities do not underflow.
Var build_joint_logit(const LayerScope& scope) {
  scope.require_equal_inputs();
  const Var a = ops::unsqueeze(scope.input(), -1);
  const Var b = ops::unsqueeze(scope.inputs()[1], -1);
  const int64_t last = a.rank() - 1;
  return -ops::log_sum_exp(-ops::concatenate({a, b, a + b}, last), {last});
}

}  // namespace

LayerKind joint_logit_layer() {
  return {"joint_logit", /*settings=*/{}, build_joint_logit, /*least_inputs=*/2, /*most_inputs=*/2};
}

}  // namespace edl
