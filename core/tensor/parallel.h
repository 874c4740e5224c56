// Parallel loops for tensor kernels. How a loop is cut into ranges depends on the thread count, so
// a kernel's arithmetic must not depend on the ranges.
#pragma once

#include <cstdint>

#include "core/base/denormals.h"

namespace edl {

/// Within this scope, kernels called on this thread use `threads` threads, and treat denormal
/// numbers as zeros. Each calling thread has helper threads of its own.
class ComputeScope {
 public:
  explicit ComputeScope(int threads);
  ~ComputeScope();
  ComputeScope(const ComputeScope&) = delete;
  ComputeScope& operator=(const ComputeScope&) = delete;

 private:
  int64_t outer_threads_;
  FlushDenormals flush_;
};

/// How many threads a kernel may use now. It is 1 outside a ComputeScope or in a parallel loop.
int64_t compute_threads();

using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end);
/// The type-erased implementation of `parallel_for`.
void run_in_parts(int64_t count, int64_t floats_each, RangeFunction function, const void* body);

/// Calls `body(begin, end)` on ranges that cover [0, count). An item touches about `floats_each`
/// floats, which decides whether threads are worth waking. If several calls throw, the caller gets
/// the exception from the lowest range.
template <typename Body>
void parallel_for(int64_t count, int64_t floats_each, const Body& body) {
  const RangeFunction function = [](const void* erased, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  run_in_parts(count, floats_each, function, &body);
}

template <typename Body>
void parallel_each(int64_t count, int64_t floats_each, const Body& body) {
  parallel_for(count, floats_each, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) body(item);
  });
}

}  // namespace edl
