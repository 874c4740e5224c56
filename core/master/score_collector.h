#pragma once

#include <memory>

#include "core/metrics/scoring_result.h"
#include "core/runtime/supervised_role.h"

namespace edl {

/// Turns scores into metrics or predictions, as long work. It sees each minibatch once, in order.
class ScoreCollector {
 public:
  virtual ~ScoreCollector() = default;

  virtual void take(const wire::MinibatchScores& scores) = 0;
  [[nodiscard]] virtual ScoringResult finish() = 0;
};

[[noreturn]] void refuse_scores();

std::unique_ptr<ScoreCollector> make_evaluation_collector(const RoleContext& runtime);
std::unique_ptr<ScoreCollector> make_retrieval_collector(const RoleContext& runtime);
/// Evaluates the data, and also finds the scores per slice and the permutation importance.
std::unique_ptr<ScoreCollector> make_passes_collector(const RoleContext& runtime);
std::unique_ptr<ScoreCollector> make_prediction_collector(const Plan& plan, FileSystem& files);

}  // namespace edl
