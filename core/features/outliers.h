// Finds outliers: numbers that a wide gap separates from the other, "usual" numbers of their
// column. Quantiles would instead cut into a long tail, and see only zeros in a sparse column.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "core/features/column_stats.h"
#include "core/features/feature.h"

namespace edl {

/// With fewer usual numbers than this, a column's range is too uncertain to look for outliers.
inline constexpr int64_t least_usual_numbers = 10;

/// The numbers of one sign and one power of two. A column has at most 512 such bins, which show
/// every wide gap, and come out the same in whatever order the numbers are added.
struct NumberBin {
  Extent<double> range;
  int64_t count = 0;

  static constexpr uint32_t max_bins = 512;

  /// The index of the bin for `number`. A bin of greater numbers has a greater index.
  static uint32_t index_of(float number) {
    constexpr uint32_t first_positive = max_bins / 2;
    const uint32_t exponent = (std::bit_cast<uint32_t>(number) >> 23U) % first_positive;
    return number < 0 ? first_positive - 1 - exponent : first_positive + exponent;
  }

  void add(const NumberBin& other) {
    range.add(other.range);
    count += other.count;
  }
};

/// Merges the numbers that are not outliers into one bin. `bins` must be ascending, with none
/// empty. Several numbers are left out only if their share of all is below `max_share`.
NumberBin usual_numbers(std::span<const NumberBin> bins, double max_share);

/// The bounds beyond which a number is an outlier. `all` is the whole column's range. On a side of
/// `usual` that has no outliers, the bound lies farther out, to let the model extrapolate.
OutlierBounds outliers_beyond(const Extent<double>& usual, const Extent<double>& all);

}  // namespace edl
