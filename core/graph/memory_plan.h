// Plans how a program (a computation graph) runs: which kernels compute the values that the caller
// wants, called roots, and where in one memory arena the kernels' operands lie.
#pragma once

#include <cstdint>
#include <vector>

#include "core/ops/program.h"

namespace edl {

/// A value that the caller wants.
struct Root {
  int value = 0;                 // Its id in the program.
  bool has_destination = false;  // If true, the value is written to the caller's memory.
};

inline constexpr int no_buffer = -1;

struct PlannedOperand {
  int buffer = no_buffer;  // An index into `MemoryPlan::buffers`.
  TensorLayout layout;
};

struct PlannedBuffer {
  /// Set for a buffer in the arena. Buffers that are never live at the same time may overlap.
  std::optional<int64_t> offset;
  Blob constant;  // The contents, if the buffer holds one of the program's constants.
};

/// One kernel call.
struct PlannedStep {
  PrimitivePtr primitive;
  int node = 0;              // The index of the program's node that it computes.
  int layer = 0;             // The index of the model's layer that the node came from.
  size_t first_operand = 0;  // An index into `MemoryPlan::operands`. Outputs follow inputs.
  size_t input_count = 0;
  size_t output_count = 0;
};

struct PlannedRoot {
  PlannedOperand operand;
  size_t final_after_steps = 0;  // The root's value is final once this many steps have run.
};

struct MemoryPlan {
  std::vector<PlannedBuffer> buffers;  // The first ones are the program's inputs.
  std::vector<PlannedOperand> operands;
  std::vector<PlannedStep> steps;  // In the program's order.
  std::vector<PlannedRoot> roots;
  int64_t arena_bytes = 0;
};

/// The plan holds for any minibatch of up to `max_records`. The program must have no switches
/// between training and inference left in it (`choose_mode` resolves them).
MemoryPlan plan_memory(const Program& program, const std::vector<Root>& roots, int64_t max_records);

}  // namespace edl
