#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/schema/schema.h"
#include "include/edl/layer.h"

namespace edl {

struct LossKind {
  std::string name;
  std::optional<Task> task;  // Unknown for a plug-in's.
  Loss loss;
};

/// The first of each task is its default.
std::vector<LossKind> built_in_losses();

/// An empty name gives the task's default. Throws a UserError for one that is unknown or unfit.
const LossKind& choose_loss(const std::vector<LossKind>& losses, const std::string& name,
                            Task task);

}  // namespace edl
