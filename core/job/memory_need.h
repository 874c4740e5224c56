// Estimates the memory that a job's model and minibatches need, before anything is allocated.
#pragma once

#include <cstdint>

#include "core/job/plan.h"

namespace edl {

/// A lower bound in bytes, summed over the processes on the host where the job is started. It
/// omits the embedding tables, whose size depends on the data's ids, and kernels' scratch memory.
struct MemoryNeed {
  double weights = 0;  // With the optimizer's state, gradients, and every copy of them.
  double minibatches = 0;

  [[nodiscard]] double total() const { return weights + minibatches; }
};

MemoryNeed memory_need(const Plan& plan);

/// Throws a UserError when the plan needs more than `memory_bytes`.
void expect_to_fit_in_memory(const Plan& plan, int64_t memory_bytes);

}  // namespace edl
