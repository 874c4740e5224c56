// What becomes of the scores that workers hand in.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "core/metrics/scoring_result.h"
#include "core/runtime/member.h"

namespace edl {

/// Sees each minibatch once, in order. Its calls are long work.
class Scorekeeper {
 public:
  virtual ~Scorekeeper() = default;

  virtual void take(const wire::MinibatchScores& scores) = 0;
  [[nodiscard]] virtual ScoringResult finish() = 0;
};

std::unique_ptr<Scorekeeper> make_evaluation_keeper(const Plan& plan);
std::unique_ptr<Scorekeeper> make_prediction_keeper(const Plan& plan, FileSystem& files);

}  // namespace edl
