#include "core/tensor/elementwise.h"

#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {

TEST_CASE("a sum over rows adds each row once to what the sums held") {
  Scratch scratch;
  for (const int64_t rows : {0, 1, 65, 40'003}) {
    with_each_thread_count([&] {
      Numbers sums(3, 5);
      Integers visits(rows);
      sum_over_rows(rows, sums, scratch, [&](int64_t begin, int64_t end, float* partial) {
        for (int64_t row = begin; row < end; ++row) ++visits[row];
        partial[2] += static_cast<float>(end - begin);
      });
      CHECK(visits == Integers(rows, 1));
      CHECK(sums == Numbers{5, 5, static_cast<float>(5 + rows)});
    });
  }
}

}  // namespace edl::test::kernels
