// Runs a program from its memory plan.
#pragma once

#include <cstddef>
#include <vector>

#include "core/graph/memory_plan.h"
#include "core/ops/primitive.h"

namespace edl {

/// Bind the memory, `start` a run, then run its steps (kernel calls) in order. None allocates.
class Executable {
 public:
  explicit Executable(MemoryPlan plan);

  [[nodiscard]] const MemoryPlan& plan() const { return plan_; }

  /// `arena` holds `plan().arena_bytes`, and starts on a cache line.
  void bind_arena(std::byte* arena);
  void bind_input(int input, const void* data);
  /// Where a root (an output of the program) with `Root::has_destination` is written.
  void bind_destination(size_t root, void* data);

  void start(int64_t records);
  void run_step(size_t step, const RunContext& context);
  /// Starts a run and takes all its steps.
  void run(const RunContext& context);

  /// Row-major, and valid from the root's last step until the next run.
  [[nodiscard]] Tensor result(size_t root) const;

 private:
  MemoryPlan plan_;
  std::vector<std::byte*> addresses_;  // Per buffer.
  int64_t records_ = -1;
  std::vector<Tensor> tensors_;  // This and the next have one entry per operand of the plan.
  std::vector<int64_t> offsets_;
};

}  // namespace edl
