#include "core/graph/losses.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/scratch.h"

namespace edl {
namespace {

float softmax_cross_entropy(ConstFloats logits, float label, Floats gradient) {
  EDL_ASSERT(label >= 0 && label < static_cast<float>(logits.size()));
  const auto truth = static_cast<size_t>(label);
  const float largest = *std::ranges::max_element(logits);
  float total = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    gradient[i] = std::exp(logits[i] - largest);
    total += gradient[i];
  }
  for (float& value : gradient) value /= total;
  gradient[truth] -= 1;
  return std::log(total) - (logits[truth] - largest);
}

float sigmoid_cross_entropy(ConstFloats logits, float label, Floats gradient) {
  const float logit = logits[0];
  const float tail = std::exp(-std::abs(logit));
  gradient[0] = ((logit >= 0 ? 1 : tail) / (1 + tail)) - label;
  return std::max(logit, 0.0F) - (logit * label) + std::log1p(tail);
}

float squared_error(ConstFloats outputs, float label, Floats gradient) {
  const float error = outputs[0] - label;
  gradient[0] = 2 * error;
  return error * error;
}

float absolute_error(ConstFloats outputs, float label, Floats gradient) {
  const float error = outputs[0] - label;
  gradient[0] = error == 0 ? 0 : std::copysign(1.0F, error);
  return std::abs(error);
}

float huber(ConstFloats outputs, float label, Floats gradient) {
  const float error = outputs[0] - label;
  gradient[0] = std::clamp(error, -1.0F, 1.0F);
  return gradient[0] * (error - (gradient[0] / 2));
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

const LossKind& choose_loss(const std::vector<LossKind>& losses, const std::string& name,
                            Task task) {
  std::vector<std::string> fitting;
  for (const LossKind& kind : losses) {
    if (kind.task.value_or(task) != task) continue;
    if (name.empty() || kind.name == name) return kind;
    fitting.push_back(kind.name);
  }
  Diagnostic error{.code = "invalid_job",
                   .message = "unknown loss " + backticked(name),
                   .hint = suggestion(name, fitting),
                   .key = "model.loss"};
  if (const auto other = std::ranges::find(losses, name, &LossKind::name); other != losses.end()) {
    error.message =
        fmt::format("the loss {} is for a label with {}, but this one has {}", backticked(name),
                    label_kind(other->task.value_or(task)), label_kind(task));
    error.hint = fmt::format("set `model.loss` to one of {}, or set `data.task`", listed(fitting));
  }
  throw UserError(error);
}

}  // namespace edl
