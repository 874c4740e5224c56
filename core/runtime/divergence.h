// Detects diverged training, and finds the likely cause. A model's version counts its steps.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/job/plan.h"

namespace edl {

/// Follows each step's relative loss: its loss divided by the approximate loss of a model that
/// outputs zeros. Checkpoints save this struct, so a crash or a resume does not change its verdict.
struct DivergenceDetector {
  std::optional<double> least_relative_loss;
  /// Rises with each step whose relative loss is far above both 1 and the lowest so far, and halves
  /// on other steps. So a spike is forgotten, and a poor start that improves never counts.
  int64_t high_loss_steps = 0;

  void add_step(double relative_loss);

  /// Whether the loss has been high for so long that no further step is worth taking.
  [[nodiscard]] bool has_diverged() const;
  /// Whether a model is useless if its training ends here, at `version`. A `Plan` is the resolved
  /// job, with its features and data.
  [[nodiscard]] bool ends_badly(const Plan& plan, int64_t version) const;
};

/// Throws the JobFailure for a `detector` whose `has_diverged` or `ends_badly` holds at `version`.
[[noreturn]] void fail_diverged(const Plan& plan, const DivergenceDetector& detector,
                                int64_t version);

/// Returns advice for a loss that is high or not finite at `version`. The advice blames a column
/// with extreme values if there is one, and otherwise the learning rate. Reads the last steps'
/// records again, and the `failed` minibatch if given.
std::string divergence_hint(const Plan& plan, int64_t version, const Minibatch* failed = nullptr);

}  // namespace edl
