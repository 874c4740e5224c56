// Rewrites of a training program that already has its backward pass. Each gives a new program, with
// the same inputs and roots in the same order.
#pragma once

#include <vector>

#include "core/graph/memory_plan.h"
#include "core/ops/program.h"

namespace edl {

struct TrainingProgram {
  Program program;
  std::vector<Root> roots;
  int forward_nodes = 0;  // Later nodes belong to the backward pass.
};

/// Has the backward pass compute cheap values again, so that they need no memory until then. No
/// result changes by a bit.
TrainingProgram with_recomputation(const TrainingProgram& training);

/// Rounds the factors of large products to bfloat16. Each value is rounded once for all products,
/// and a value that only products read is kept for the backward pass in that form alone.
TrainingProgram with_bfloat16_factors(const TrainingProgram& training);

}  // namespace edl
