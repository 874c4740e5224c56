#include "core/tensor/parallel.h"

#include <algorithm>
#include <vector>

#include <doctest/doctest.h>
#include <omp.h>

#include "core/tensor/matrix.h"

namespace edl::test {

TEST_CASE("products and loops are complete when OpenMP grants fewer threads than were asked for") {
  constexpr int64_t size = 256;
  const std::vector<float> ones(size * size, 1);
  std::vector<float> result(size * size);
  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);  // Every team then has one thread.
  {
    const ComputeScope scope(4);
    multiply({ones.data(), size, size}, {ones.data(), size, size}, result.data());
    parallel_each(std::ssize(result), 1, [&](int64_t i) { result[i] += 1; });
  }
  omp_set_max_active_levels(levels);

  CHECK(std::ranges::count(result, size + 1) == std::ssize(result));
}

}  // namespace edl::test
