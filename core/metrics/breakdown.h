// Where a classifier goes wrong: its confusion matrix and, for two classes, its ROC curve.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/schema/hooks.h"
#include "core/schema/schema.h"

namespace edl {

/// A confusion matrix of more classes is unreadable, and would bloat metrics.jsonl.
inline constexpr int64_t max_breakdown_classes = 100;

bool has_breakdown(const Schema& schema);

/// Three floats per record: its class, its weight, and the predicted class or, with two classes,
/// the logit. `scored.outputs` are logits.
std::vector<float> keep_guesses(const Scored& scored);

class Breakdown {
 public:
  explicit Breakdown(const Schema& schema);

  /// False when `guesses` are not what `keep_guesses` gives for this schema.
  [[nodiscard]] bool add(std::span<const float> guesses);

  /// The records' weight by [true class][predicted class]. Empty without `has_breakdown`.
  [[nodiscard]] const std::vector<std::vector<double>>& confusion() const { return confusion_; }

  /// About a hundred points (false positive rate, true positive rate), from (0, 0) to (1, 1). Empty
  /// unless there are two classes and both occur.
  [[nodiscard]] std::vector<std::array<double, 2>> roc() const;

 private:
  std::vector<std::vector<double>> confusion_;
  std::vector<std::array<double, 2>> bins_;  // Each class's weight, by rising score.
};

}  // namespace edl
