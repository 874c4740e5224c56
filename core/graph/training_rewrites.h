// Rewrites of a training program, the graph of the forward and backward passes. Each gives a new
// program, with the same inputs and roots (the values that the caller wants) in the same order.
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

/// Makes the backward pass recompute cheap forward values, so that they need not be kept in memory
/// until then. All results stay bit-identical.
TrainingProgram with_recomputation(const TrainingProgram& training);

/// Rounds the operands of large matrix products and convolutions to bfloat16. Each value is rounded
/// only once, and a value that nothing else reads is kept for the backward pass in that form alone.
TrainingProgram with_bfloat16_factors(const TrainingProgram& training);

}  // namespace edl
