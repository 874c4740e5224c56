// Which operations a network runs, and where in one arena their values and gradients lie.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/graph.h"

namespace edl {

/// A range of floats in the arena. Regions that are never live at the same time may overlap.
struct Region {
  int64_t offset = 0;
  int64_t floats = 0;
  int64_t floats_per_record = 0;

  [[nodiscard]] int64_t size(int64_t records) const {
    return floats + (records * floats_per_record);
  }
};

/// How an operation writes one of its gradients.
enum class GradientWrite : uint8_t {
  none,     // The gradient is not needed.
  replace,  // The operation is the first to write this gradient.
  add,      // An operation earlier in the backward pass has already written to this gradient.
};

struct PlannedInput {
  Region value;
  Region gradient;
  GradientWrite gradient_write = GradientWrite::none;
};

struct PlannedOperation {
  int node = 0;
  bool relu = false;
  bool backward = false;
  std::vector<PlannedInput> inputs;
  std::vector<GradientWrite> tensors;
  size_t tensors_before = 0;  // Earlier steps use only the layout's tensors below this index.
  Region output;
  Region output_gradient;
  Region saved;
};

struct MemoryPlan {
  std::vector<PlannedOperation> steps;  // In forward order. The last one gives the model's output.
  int64_t floats = 0;
};

MemoryPlan plan_memory(const Graph& graph, int64_t max_records, bool training);

}  // namespace edl
