// `floats_each` is about how many floats one item of a parallel loop touches, which decides whether
// threads are worth waking.
#include "core/tensor/elementwise.h"

namespace edl {

void fill_zeros(Floats values) {
  parallel_for(std::ssize(values), /*floats_each=*/1, [&](int64_t begin, int64_t end) {
    std::fill(values.begin() + begin, values.begin() + end, 0.0F);
  });
}

void copy_floats(ConstFloats from, Floats to) {
  parallel_for(std::ssize(to), /*floats_each=*/1, [&](int64_t begin, int64_t end) {
    std::copy(from.begin() + begin, from.begin() + end, to.begin() + begin);
  });
}

void add_floats(ConstFloats from, Floats to) {
  map_floats(to, [](float a, float b) { return a + b; }, to, from);
}

// Adds a sum over `rows` rows to `sums`. `function(body, begin, end, partial)` calls the
// type-erased lambda `body`, which adds a range of rows into `partial`. Blocks of rows are summed
// in parallel, each in pieces that are short enough to limit rounding error. The split depends only
// on `rows`, so the thread count changes no result.
void sum_in_blocks(int64_t rows, Floats sums, Scratch& scratch, AddRows function,
                   const void* body) {
  constexpr int64_t max_rows_per_piece = 256;
  const int64_t width = std::ssize(sums);
  if (rows == 0 || width == 0) return;
  const int64_t blocks = std::min<int64_t>(ceil_div(rows, 64), 64);
  const int64_t pieces = ceil_div(rows, blocks * max_rows_per_piece);
  // A block's first piece is added straight into the block's sum. Later pieces use a second buffer.
  const int64_t stride = round_up(width, 16) * std::min<int64_t>(pieces, 2);
  const Floats partials = scratch.take(blocks * stride);
  parallel_each(blocks, /*floats_each=*/rows / blocks * width, [&](int64_t block) {
    float* sum = &partials[block * stride];
    for (int64_t piece = 0; piece < pieces; ++piece) {
      float* partial = piece == 0 ? sum : sum + (stride / 2);
      const int64_t index = (block * pieces) + piece;
      std::fill_n(partial, width, 0.0F);
      function(body, rows * index / (blocks * pieces), rows * (index + 1) / (blocks * pieces),
               partial);
      if (piece > 0) add_scaled(partial, /*factor=*/1, width, sum);
    }
  });
  parallel_for(width, /*floats_each=*/blocks, [&](int64_t begin, int64_t end) {
    for (int64_t block = 0; block < blocks; ++block) {
      add_scaled(&partials[(block * stride) + begin], /*factor=*/1, end - begin, &sums[begin]);
    }
  });
  scratch.give_back();
}

}  // namespace edl
