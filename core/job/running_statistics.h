#pragma once

#include <algorithm>
#include <cstdint>

#include "core/job/plan.h"
#include "core/job/schedule.h"

namespace edl {

/// Scales how far running statistics, such as BatchNorm's mean, move in a step. The scale is 1 for
/// a step with at least half of a full step's records, and proportionally less for a smaller one,
/// so that a few records cannot outweigh many. For a model imported from ONNX the scale is always
/// 1, as in PyTorch.
class StatisticsRate {
 public:
  explicit StatisticsRate(const Plan& plan) {
    if (plan.definition.onnx_model() != nullptr) return;
    const int64_t minibatches =
        Schedule(plan.job.train, plan.train.records).max_minibatches_per_step();
    full_step_records_ = std::min(plan.train.records, minibatches * plan.job.train.minibatch_size);
  }

  [[nodiscard]] float scale(int64_t records) const {
    return std::min(1.0F, static_cast<float>(2 * records) / static_cast<float>(full_step_records_));
  }

 private:
  int64_t full_step_records_ = 1;
};

}  // namespace edl
