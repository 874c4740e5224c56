// Chooses the loss of each target (a label that the model predicts), and computes its baseline: the
// loss of all-zero outputs, with which the training loss is compared to detect divergence.
// `of_job` is the job's `model.loss`, and `of_model` the model's default.
#include "core/model/task_losses.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/label_link.h"
#include "core/schema/label_weight.h"

namespace edl {
namespace {

/// An unknown name counts as suitable, so that `choose_loss` gets it and reports it.
bool loss_suits(const std::vector<LossKind>& known, const std::string& name, Task task) {
  const auto kind = std::ranges::find(known, name, &LossKind::name);
  return !name.empty() && (kind == known.end() || kind->task.value_or(task) == task);
}

/// The result has no formula: the model's graph builds this loss from the query and item vectors.
LossKind retrieval_loss(const LossChoice& choice) {
  LossKind loss{.name = "in_batch_softmax", .task = Task::retrieval};
  const std::string& name = choice.of_job.empty() ? choice.of_model : choice.of_job;
  if (name.empty() || name == loss.name) return loss;
  refuse_key(
      "model.loss",
      fmt::format("a retrieval model has the loss `{}`, and not {}", loss.name, backticked(name)),
      "remove `model.loss`");
}

LossKind loss_of_target(const LossChoice& choice, const Target& target) {
  if (target.task == Task::retrieval) return retrieval_loss(choice);
  // `poisson` depends on the label's statistics, so it is made per target. It goes last, so that a
  // plug-in's loss of that name is found first.
  std::vector<LossKind> known = choice.known;
  known.push_back(poisson_loss(target));
  const bool has_own_loss = !target.loss.empty();
  std::string name = target.loss;
  // An unnamed target is the job's only one, so an unsuitable loss is passed on to be refused.
  for (const std::string& offered : {choice.of_job, choice.of_model}) {
    if (name.empty() && (target.name.empty() || loss_suits(known, offered, target.task)))
      name = offered;
  }
  // The NAME of the job's [task.NAME] table that errors point to, or empty for `model.loss`.
  const std::string task_name = has_own_loss ? target.task_name : "";
  LossKind loss = choose_loss(known, name, target.task, task_name);
  if (choice.is_onnx_model && is_poisson(loss)) {
    refuse_key(task_key(task_name, "loss"),
               "`poisson` adds a softplus, which an imported module would lack",
               "choose another loss; a module may end in a softplus of its own");
  }
  return loss;
}

std::vector<float> losses_of_zeros(const LossKind& loss, const Target& target, ConstFloats labels) {
  return losses_of_constant(loss, std::vector<float>(target.output_width()), labels);
}

}  // namespace

std::vector<LossKind> choose_losses(const LossChoice& choice, const Schema& schema) {
  std::vector<LossKind> losses =
      mapped(schema.targets, [&](const Target& target) { return loss_of_target(choice, target); });
  if (!choice.of_job.empty() && std::ranges::count(losses, choice.of_job, &LossKind::name) == 0) {
    refuse_key(
        "model.loss",
        fmt::format("no task takes `model.loss`, {}: each has a loss of its own, or another type",
                    backticked(choice.of_job)),
        "remove it, or set `loss` in a [task.NAME] table");
  }
  return losses;
}

// The loss of all-zero outputs for a typical label (about 1, once standardised). The baseline never
// goes below this, or a minibatch of labels near 0 would make a normal loss look like divergence.
double typical_baseline_loss(const LossKind& loss, const Target& target) {
  const std::vector<float> losses = losses_of_zeros(loss, target, /*labels=*/{{0, 1}});
  return std::max(std::abs(losses[0]), std::abs(losses[1]));
}

// The baseline of target `index` on `minibatch`. `typical_loss` is from `typical_baseline_loss`.
double baseline_loss_of_target(const LossKind& loss, double typical_loss, const Schema& schema,
                               size_t index, const Minibatch& minibatch) {
  const Target& target = schema.targets[index];
  const bool is_regression = target.task == Task::regression;
  // In a job without [task.NAME] tables, the minibatch's weights already include the class weights.
  if (!is_regression && (!schema.has_named_targets() || target.class_weights.empty()))
    return typical_loss;
  const ConstFloats labels = minibatch.labels_of(index);
  const std::vector<float> losses =
      is_regression ? losses_of_zeros(loss, target, labels) : std::vector<float>();
  double sum = 0;
  double total_weight = 0;
  for (int64_t record = 0; record < minibatch.records; ++record) {
    const double weight = minibatch.weights.empty() ? 1 : minibatch.weights[record];
    total_weight += weight;
    if (std::isnan(labels[record])) continue;
    sum += weight * (is_regression ? std::abs(losses[record])
                                   : typical_loss * label_weight(target, labels[record]));
  }
  return std::max(typical_loss, sum / total_weight);
}

}  // namespace edl
