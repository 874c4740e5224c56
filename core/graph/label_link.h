// How a regression's outputs become predictions when the label has a lower bound: the `poisson`
// loss, and `model.min_prediction`.
#pragma once

#include "core/graph/losses.h"

namespace edl {

/// The Poisson deviance, whose best prediction is the mean, of `label_scale * softplus(output +
/// shift)`. That link is exponential near 0, where a skewed label needs small errors, and linear
/// far above, where an exponential would overshoot. The output 0 predicts the label's mean, and
/// near there the loss is the squared error of the standardised label.
LossKind poisson_loss(const Target& target);

/// False for a plug-in's loss of the same name, which has no `task`.
inline bool is_poisson(const LossKind& loss) { return loss.task && loss.name == "poisson"; }

/// The output that the softplus link turns into this standardised prediction.
float output_for_prediction(const Target& target, float prediction);

/// The outputs after the loss's link function and `target.min_prediction`, still standardised.
/// Throws a UserError if the loss is `poisson` and the label's mean is not positive.
Var with_label_link(Var outputs, const LossKind& loss, const Target& target);

/// The error for a label that the `poisson` loss cannot learn.
[[noreturn]] void refuse_poisson_label(const Target& target);

}  // namespace edl
