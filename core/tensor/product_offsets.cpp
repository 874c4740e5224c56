#include <algorithm>

#include "core/base/error.h"
#include "core/tensor/product.h"

namespace edl::products {

Offsets Offsets::nested(std::initializer_list<Loop> loops) {
  Offsets result;
  size_t used = 0;
  for (const Loop& loop : loops) {
    if (loop.count == 0) return {};
    if (loop.count == 1) continue;
    if (used > 0 && loop.step == result.loops_[used - 1].count * result.loops_[used - 1].step) {
      result.loops_[used - 1].count *= loop.count;
    } else {
      EDL_ASSERT(used < result.loops_.size());
      result.loops_[used++] = loop;
    }
  }
  if (used > 0) result.loops_[used - 1].count = Loop().count;
  return result;
}

void Offsets::list(int64_t first, int64_t count, int64_t* offsets) const {
  const auto [inner, middle, outer] = loops_;
  int64_t i = first;
  int64_t j = 0;
  int64_t k = 0;
  if (first >= inner.count) {
    i = first % inner.count;
    j = first / inner.count % middle.count;
    k = first / inner.count / middle.count;
  }
  while (count > 0) {
    const int64_t run = std::min(count, inner.count - i);
    const int64_t step = inner.step;
    int64_t offset = (i * step) + (j * middle.step) + (k * outer.step);
#pragma omp simd linear(offset : step)
    for (int64_t index = 0; index < run; ++index) {
      offsets[index] = offset;
      offset += step;
    }
    offsets += run;
    count -= run;
    i = 0;
    if (++j == middle.count) {
      j = 0;
      ++k;
    }
  }
}

}  // namespace edl::products
