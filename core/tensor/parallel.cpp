#include "core/tensor/parallel.h"

#include <algorithm>

#include <omp.h>

namespace edl {
namespace {

/// A loop over fewer floats than this takes less time than waking a thread.
constexpr int64_t floats_worth_a_thread = 16384;

/// OpenMP's threads run only kernels (oneDNN's included), so they never restore the denormal mode.
void flush_denormals_for_good() { [[maybe_unused]] thread_local const FlushDenormals flush; }

}  // namespace

ComputeScope::ComputeScope(int threads) {
  omp_set_dynamic(0);
  omp_set_num_threads(threads);
  if (threads == 1) return;
  int granted = 1;
#pragma omp parallel default(none) shared(granted)
  if (omp_get_thread_num() == 0) {
    granted = omp_get_num_threads();
  } else {
    flush_denormals_for_good();
  }
  // oneDNN splits a product by this number, and would skip the parts of threads not granted.
  omp_set_num_threads(granted);
}

int64_t compute_threads() { return omp_get_max_threads(); }

void run_in_parts(int64_t count, int64_t floats_each, RangeFunction function, const void* body) {
  const int64_t parts =
      std::min({compute_threads(), count, count * floats_each / floats_worth_a_thread});
  if (parts <= 1 || omp_in_parallel() != 0) {
    function(body, 0, count);
    return;
  }
#pragma omp parallel for schedule(static, 1) default(none) \
    firstprivate(count, parts, function, body)
  for (int64_t part = 0; part < parts; ++part) {
    function(body, count * part / parts, count * (part + 1) / parts);
  }
}

}  // namespace edl
