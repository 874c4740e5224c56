// Which loss each target gets, and that loss's value for a model that has learnt nothing. A target
// is a label that the model predicts, and a multi-task job has one for each task.
#pragma once

#include <string>
#include <vector>

#include "core/graph/losses.h"
#include "core/schema/minibatch.h"

namespace edl {

struct LossChoice {
  const std::vector<LossKind>& known;  // The built-in losses and those from plug-ins.
  std::string of_job;                  // `model.loss`, or empty.
  std::string of_model;                // The model's default, or empty.
  bool is_onnx_model = false;          // Whether the model was imported from an ONNX file.
};

/// Returns one loss per target: the task's own, or else the job's or the model's if that suits the
/// task. Throws a UserError for an unknown or unsuitable loss, or an unused `model.loss`.
std::vector<LossKind> choose_losses(const LossChoice& choice, const Schema& schema);

/// The magnitude of the loss of all-zero outputs for a label of 0 or of 1, whichever is larger.
double typical_baseline_loss(const LossKind& loss, const Target& target);

/// Roughly the loss of target `index` on `minibatch` when the outputs are zeros. `typical_loss` is
/// its lower bound, for which the caller passes the result of `typical_baseline_loss`.
double baseline_loss_of_target(const LossKind& loss, double typical_loss, const Schema& schema,
                               size_t index, const Minibatch& minibatch);

}  // namespace edl
