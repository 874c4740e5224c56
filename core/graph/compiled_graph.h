// The three programs that run a graph, each with its memory plan.
#pragma once

#include <cstdint>
#include <vector>

#include "core/graph/graph.h"
#include "core/graph/memory_plan.h"
#include "core/graph/network.h"

namespace edl {

/// The plan's roots (its outputs) are the embedding ids that the model computes.
MemoryPlan plan_ids(const Graph& graph, int64_t max_records);

/// The plan's roots are the logits, the predictions, the losses and each task's losses. Only the
/// losses need labels.
MemoryPlan plan_inference(const Graph& graph, int64_t max_records);

struct TrainingPlan {
  /// The program has one input after the graph's: each record's share of the loss. Its first root
  /// (output) is the losses, and the others are written into the dense gradient.
  MemoryPlan memory;
  std::vector<size_t> root_of_tensor;  // 0 for a tensor whose gradient is zero.
  int forward_nodes = 0;               // Later nodes belong to the backward pass.
};

TrainingPlan plan_training(const Graph& graph, int64_t max_records, bool bfloat16);

/// The memory that a network takes for its values.
int64_t arena_bytes(const Graph& graph, const NetworkOptions& options);

}  // namespace edl
