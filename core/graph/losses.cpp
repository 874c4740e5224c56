// The built-in losses, as operations on Vars (tensors in a graph). Each gives one loss per record.
#include "core/graph/losses.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/ops/ops.h"

namespace edl {
namespace {

Var softmax_cross_entropy(Var logits, Var labels) {
  const Var row_starts = ops::iota(*logits.program, logits.dim(0)) * logits.dim(1).fixed();
  const Var flat = ops::reshape(ops::log_softmax(logits), {element_count(logits.dims())});
  return -ops::gather(flat, row_starts + ops::cast(labels, ElementType::int64), 0);
}

/// Has separate terms for the labels 1 and 0, since the equivalent softplus(x) − x·label would
/// round a small loss away.
Var sigmoid_cross_entropy(Var logits, Var labels) {
  const Var x = ops::reshape(logits, labels.dims());
  return (labels * ops::apply(Function::softplus, -x)) +
         ((1 - labels) * ops::apply(Function::softplus, x));
}

Var error_of(Var outputs, Var labels) { return ops::reshape(outputs, labels.dims()) - labels; }

Var squared_error(Var outputs, Var labels) {
  const Var error = error_of(outputs, labels);
  return error * error;
}

Var absolute_error(Var outputs, Var labels) {
  return ops::apply(Function::abs, error_of(outputs, labels));
}

Var huber(Var outputs, Var labels) {
  const Var size = absolute_error(outputs, labels);
  const Var bounded = ops::at_most(size, ops::scalar_like(size, 1));
  return bounded * (size - (bounded / 2));
}

const char* label_kind(Task task) {
  if (task == Task::regression) return "numbers";
  return task == Task::binary ? "two classes" : "three or more classes";
}

}  // namespace

std::vector<LossKind> built_in_losses() {
  return {
      {"softmax_cross_entropy", Task::multiclass, softmax_cross_entropy},
      {"sigmoid_cross_entropy", Task::binary, sigmoid_cross_entropy},
      {"squared_error", Task::regression, squared_error},
      {"absolute_error", Task::regression, absolute_error},
      {"huber", Task::regression, huber},
  };
}

// An empty `name` picks the default for `task`, the kind of label. `table` is for error messages:
// the NAME of the job's [task.NAME] table that describes the label, or empty if there is none.
const LossKind& choose_loss(const std::vector<LossKind>& losses, const std::string& name, Task task,
                            const std::string& table) {
  std::vector<std::string> fitting;
  for (const LossKind& kind : losses) {
    if (kind.task.value_or(task) != task) continue;  // A loss that names no task fits all.
    if (name.empty() || kind.name == name) return kind;
    fitting.push_back(kind.name);
  }
  Diagnostic error{.code = "invalid_job",
                   .message = "unknown loss " + backticked(name),
                   .hint = suggestion(name, fitting),
                   .key = task_key(table, "loss")};
  if (const auto other = std::ranges::find(losses, name, &LossKind::name); other != losses.end()) {
    error.message =
        fmt::format("the loss {} is for a label with {}, but this one has {}", backticked(name),
                    label_kind(other->task.value_or(task)), label_kind(task));
    error.hint = fmt::format("set `{}` to one of {}, or set `{}`", error.key, listed(fitting),
                             task_key(table, "type"));
  }
  throw UserError(error);
}

// Returns each label's loss for a model that always gives `outputs`. The operands are constants, so
// constant folding computes the loss while its graph is built.
std::vector<float> losses_of_constant(const LossKind& loss, ConstFloats outputs,
                                      ConstFloats labels) {
  const int64_t width = std::ssize(outputs);
  constexpr int64_t most_outputs = int64_t{1} << 16;  // Small enough for constant folding.
  const auto rows = static_cast<size_t>(std::max<int64_t>(most_outputs / width, 1));
  std::vector<float> losses;
  for (size_t first = 0; first < labels.size(); first += rows) {
    const ConstFloats part = labels.subspan(first, std::min(rows, labels.size() - first));
    Program program;
    const Var repeated =
        ops::broadcast(ops::floats(program, {width}, outputs), {std::ssize(part), width});
    const Var result = loss.build(repeated, ops::floats(program, {std::ssize(part)}, part));
    const ConstFloats values = result.constant_value().value().floats();
    losses.insert(losses.end(), values.begin(), values.end());
  }
  return losses;
}

}  // namespace edl
