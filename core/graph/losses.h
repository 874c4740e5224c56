#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/schema/schema.h"
#include "include/edl/layer.h"

namespace edl {

struct LossKind {
  std::string name;
  std::optional<Task> task;  // Unset for a plug-in's loss, which may serve any task.
  Loss loss;
};

/// The first loss of each task is that task's default.
std::vector<LossKind> built_in_losses();

/// An empty name gives the task's default. Throws a UserError for an unknown or unsuitable loss.
const LossKind& choose_loss(const std::vector<LossKind>& losses, const std::string& name,
                            Task task);

}  // namespace edl
