// Threads for kernels. Work is split by the thread count alone, so results repeat bit for bit.
#pragma once

#include <cstdint>

#include "core/base/denormals.h"

namespace edl {

/// Within this scope, kernels called on this thread use `threads` threads, or as many as OpenMP
/// grants, and treat denormal numbers as zeros.
class ComputeScope {
 public:
  explicit ComputeScope(int threads);

 private:
  FlushDenormals flush_;
};

int64_t compute_threads();

using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end);
void run_in_parts(int64_t count, int64_t floats_each, RangeFunction function, const void* body);

/// Calls `body(begin, end)` on ranges that cover [0, count). An item touches about `floats_each`
/// floats, which decides whether threads are worth waking.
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

/// Like `parallel_each`, for items whose writes overlap their neighbours'. Items that run at the
/// same time are at least `spacing` apart.
template <typename Body>
void parallel_apart(int64_t count, int64_t spacing, int64_t floats_each, const Body& body) {
  if (compute_threads() == 1) spacing = 1;
  for (int64_t phase = 0; phase < spacing; ++phase) {
    parallel_each((count - phase + spacing - 1) / spacing, floats_each,
                  [&](int64_t item) { body(phase + (item * spacing)); });
  }
}

}  // namespace edl
