// Sums several sparse gradients of one embedding table by id. For each id that was added, `places_`
// holds its index among the distinct ids, which is its row in the sum.
#include "core/table/row_merge.h"

#include <cmath>

#include "core/base/width.h"

namespace edl {

// `total` is the number of ids in all the gradients together.
void RowMerge::begin(size_t total) {
  distinct_.begin(total);
  places_.clear();
}

void RowMerge::add_ids(std::span<const uint64_t> ids) {
  places_.resize(places_.size() + ids.size());
  distinct_.add(ids, std::span(places_).last(ids.size()));
}

void RowMerge::begin_sum(int64_t dim) {
  dim_ = dim;
  rows_added_ = 0;
  // The sum starts at -0, since x + -0 equals x bit for bit, even when x is a zero.
  sum_.assign(ids().size() * dim, -0.0F);
  occurrences_.clear();
}

// Adds the next gradient's rows, each times `share`, that gradient's weight in the sum.
// `occurrences` is empty, or says for each row how often its id occurred.
void RowMerge::add_rows(std::span<const float> rows, float share,
                        std::span<const uint32_t> occurrences) {
  const auto places = std::span(places_).subspan(rows_added_, rows.size() / dim_);
  rows_added_ += places.size();
  if (!occurrences.empty()) occurrences_.resize(ids().size());
  for (size_t i = 0; i < occurrences.size(); ++i) occurrences_[places[i]] += occurrences[i];
  with_constant_width(dim_, [&](auto dim) {
    const float* row = rows.data();
    for (const uint32_t place : places) {
      float* sum = sum_.data() + (place * dim);
#pragma omp simd
      for (int64_t i = 0; i < int64_t{dim}; ++i) sum[i] = std::fma(share, row[i], sum[i]);
      row += dim;
    }
  });
}

}  // namespace edl
