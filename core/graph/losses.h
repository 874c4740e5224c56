#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/program.h"
#include "core/schema/schema.h"

namespace edl {

struct LossKind {
  std::string name;
  std::optional<Task> task;  // Unset for a plug-in's loss, which may serve any task.
  /// Adds the loss to a graph, whose tensors are Vars.
  /// outputs: [rows, output width], labels: [rows] -> losses: [rows]
  std::function<Var(Var outputs, Var labels)> build;
};

/// The first loss listed for each task (regression, binary or multiclass) is that task's default.
std::vector<LossKind> built_in_losses();

/// An empty name gives the task's default. Throws a UserError for an unknown or unsuitable loss.
/// The error cites the job file's section [task.NAME] whose NAME is `table`, or `model.loss` if
/// `table` is empty.
const LossKind& choose_loss(const std::vector<LossKind>& losses, const std::string& name, Task task,
                            const std::string& table = "");

/// For each label, the loss of a model that always gives these outputs.
std::vector<float> losses_of_constant(const LossKind& loss, ConstFloats outputs,
                                      ConstFloats labels);

}  // namespace edl
