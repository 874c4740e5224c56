// How a regression's outputs become predictions when the label has a lower bound: the `poisson`
// loss, and `model.min_prediction`. A label is standardised as (label - mean) / `label_scale`,
// where `label_scale` is the labels' standard deviation.
#pragma once

#include "core/graph/losses.h"

namespace edl {

/// The Poisson deviance, which is lowest when the mean is predicted. The link function is
/// `label_scale * softplus(output + shift)`. It is exponential near 0, where a skewed label needs
/// small errors, and linear far above, where an exponential would overshoot. `shift` makes the
/// output 0 predict the label's mean, near which the loss is the standardised squared error.
LossKind poisson_loss(const Target& target);

/// Whether `loss` is the built-in Poisson loss. A plug-in's loss leaves `loss.task` unset.
inline bool is_poisson(const LossKind& loss) { return loss.task && loss.name == "poisson"; }

/// The output that the softplus link turns into this standardised prediction.
float output_for_prediction(const Target& target, float prediction);

/// The outputs after the loss's link function and `target.min_prediction`, still standardised.
/// Throws a UserError if the loss is `poisson` and the label's mean is not positive.
Var with_label_link(Var outputs, const LossKind& loss, const Target& target);

/// Throws the UserError for labels that the `poisson` loss cannot learn: negative, or all 0.
[[noreturn]] void refuse_poisson_label(const Target& target);

}  // namespace edl
