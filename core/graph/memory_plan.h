// Which operations a network runs, and where in one arena their values and gradients lie.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/graph.h"

namespace edl {

/// Floats in the arena. Regions overlap when they are never alive at the same time.
struct Region {
  int64_t offset = 0;
  int64_t floats = 0;
  int64_t floats_per_record = 0;

  [[nodiscard]] int64_t size(int64_t records) const {
    return floats + (records * floats_per_record);
  }
};

/// Where one of an operation's gradients goes.
enum class GradientWrite : uint8_t {
  none,     // Nobody needs it.
  replace,  // Straight to its place.
  add,      // An operation that ran earlier in the backward pass has written there.
};

struct PlannedInput {
  Region value;
  Region gradient;
  GradientWrite gradient_write = GradientWrite::none;
};

struct PlannedStep {
  int node = 0;
  bool relu = false;
  bool backward = false;
  std::vector<PlannedInput> inputs;
  std::vector<GradientWrite> tensors;
  size_t tensors_before = 0;  // Earlier steps use only that many of the layout's first tensors.
  Region output;
  Region output_gradient;
  Region saved;
};

struct MemoryPlan {
  std::vector<PlannedStep> steps;  // In forward order. The last one gives the model's output.
  int64_t floats = 0;
};

MemoryPlan plan_memory(const Graph& graph, int64_t max_records, bool training);

}  // namespace edl
