#pragma once

#include <memory>

#include "core/metrics/scoring_result.h"
#include "core/runtime/supervised_role.h"

namespace edl {

/// Turns the model outputs that workers send into metrics or predictions. It sees each minibatch
/// once, in order. Its calls may be slow, so the master makes them outside its message handlers.
class ScoreCollector {
 public:
  virtual ~ScoreCollector() = default;

  virtual void take(const wire::MinibatchScores& scores) = 0;
  [[nodiscard]] virtual ScoringResult finish() = 0;
};

/// Throws an IoError for a worker's malformed message of scores.
[[noreturn]] void refuse_scores();

std::unique_ptr<ScoreCollector> make_evaluation_collector(const RuntimeContext& runtime);
/// Evaluates a two-tower retrieval model, from how each record's true item ranks among the items.
std::unique_ptr<ScoreCollector> make_retrieval_collector(const RuntimeContext& runtime);
/// Evaluates the data and, from extra passes over it, finds the metrics of each data slice and the
/// permutation importance of the features.
std::unique_ptr<ScoreCollector> make_multi_pass_collector(const RuntimeContext& runtime);
std::unique_ptr<ScoreCollector> make_prediction_collector(const Plan& plan, FileSystem& files);

}  // namespace edl
