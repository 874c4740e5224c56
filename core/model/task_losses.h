// Which loss each target gets, and that loss's value for a model that has learnt nothing.
#pragma once

#include <string>
#include <vector>

#include "core/graph/losses.h"
#include "core/schema/minibatch.h"

namespace edl {

struct LossChoice {
  const std::vector<LossKind>& known;  // Built in and from plug-ins.
  std::string of_job;                  // `model.loss`, or empty.
  std::string of_model;                // The model's default, or empty.
  bool is_imported = false;
};

/// One for each target. A task takes its own loss, else the job's or the model's if that suits it.
/// Throws a UserError, also for a `model.loss` that no task takes.
std::vector<LossKind> choose_losses(const LossChoice& choice, const Schema& schema);

/// The loss of all-zero outputs for a typical label.
double usual_loss(const LossKind& loss, const Target& target);

/// Roughly the target's loss on these records when the outputs are zeros. It is at least `usual`.
double baseline_loss_of_target(const LossKind& loss, double usual, const Schema& schema,
                               size_t index, const Minibatch& minibatch);

}  // namespace edl
