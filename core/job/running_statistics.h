#pragma once

#include <algorithm>
#include <cstdint>

#include "core/job/plan.h"
#include "core/job/schedule.h"

namespace edl {

/// Scales how far running statistics, such as BatchNorm's mean, move in a step of `records`. It is
/// 1 from half a full step up, and proportional below that, so that a few records cannot outweigh
/// many.
inline float statistics_rate_scale(const Plan& plan, int64_t records) {
  const int64_t slots = Schedule(plan.job.train, plan.train.records).max_slots();
  const int64_t full = std::min(plan.train.records, slots * plan.job.train.minibatch_size);
  return std::min(1.0F, static_cast<float>(2 * records) / static_cast<float>(full));
}

}  // namespace edl
