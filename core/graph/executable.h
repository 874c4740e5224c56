// Runs a program (a computation graph) from its memory plan, which lists the kernel calls and
// places their buffers in one block of memory, the arena. A root is an output of the program.
#pragma once

#include <cstddef>
#include <vector>

#include "core/graph/memory_plan.h"
#include "core/ops/primitive.h"

namespace edl {

/// Bind the memory, `start` a run, then run its steps (kernel calls) in order.
/// No step allocates memory.
class Executable {
 public:
  explicit Executable(MemoryPlan plan);

  [[nodiscard]] const MemoryPlan& plan() const { return plan_; }

  /// `arena` holds `plan().arena_bytes`, and starts on a cache line.
  void bind_arena(std::byte* arena);
  void bind_input(int input, const void* data);
  /// Sets where a root is written. Only for a root that was planned to use the caller's memory.
  void bind_destination(size_t root, void* data);

  void start(int64_t records);
  void run_step(size_t step, const RunContext& context);
  /// Starts a run and takes all its steps.
  void run(const RunContext& context);

  /// The root's value, in row-major order. It is valid from when it is computed until the next run.
  [[nodiscard]] Tensor result(size_t root) const;

 private:
  MemoryPlan plan_;
  std::vector<std::byte*> addresses_;  // Per buffer.
  int64_t records_ = -1;               // The batch size of the latest run.
  // For each operand of a kernel call: its tensor, and its byte offset in its buffer.
  std::vector<Tensor> tensors_;
  std::vector<int64_t> offsets_;
};

}  // namespace edl
