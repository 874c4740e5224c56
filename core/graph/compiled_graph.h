// Compiles a model's graph into programs (lists of operations) with memory plans: for the embedding
// ids that the model computes, for inference, and for training.
#pragma once

#include <cstdint>
#include <vector>

#include "core/graph/graph.h"
#include "core/graph/memory_plan.h"
#include "core/graph/network.h"

namespace edl {

/// The plan's roots (its outputs) are the ids that the graph computes from its inputs and then
/// looks up in an embedding table, as opposed to ids that come straight from the data.
MemoryPlan plan_ids(const Graph& graph, int64_t max_records);

/// The plan's roots are the logits, the predictions, the losses and each task's losses. Only the
/// losses need labels.
MemoryPlan plan_inference(const Graph& graph, int64_t max_records);

struct TrainingPlan {
  /// The program takes the graph's inputs, and then one more: the factor by which each record's
  /// loss counts in the total. Its first root (output) is the losses. The other roots are written
  /// into the non-embedding weights' gradient.
  MemoryPlan memory;
  /// For each weight tensor, the index of its gradient among the roots, or 0 for a zero gradient.
  std::vector<size_t> root_of_tensor;
  int forward_nodes = 0;  // Later nodes belong to the backward pass.
};

TrainingPlan plan_training(const Graph& graph, int64_t max_records, bool bfloat16);

/// The memory that a network takes for its activations and other intermediate values.
int64_t arena_bytes(const Graph& graph, const NetworkOptions& options);

}  // namespace edl
