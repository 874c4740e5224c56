// Finds the numbers that a wide gap parts from the rest of their column. Quantiles would cut into a
// long tail too, and see only zeros in a sparse column, while a gap leaves both alone.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "core/features/column_stats.h"
#include "core/features/feature.h"

namespace edl {

/// Fewer numbers say little about their column's range.
inline constexpr int64_t least_usual_numbers = 10;

/// The numbers of one sign and one power of two. A column has at most 512 such bins, which show
/// every wide gap, and come out the same in whatever order the numbers are added.
struct NumberBin {
  Extent<double> range;
  int64_t count = 0;

  static constexpr uint32_t count_of_indices = 512;

  /// In the order of the numbers.
  static uint32_t index_of(float number) {
    constexpr uint32_t first_positive = count_of_indices / 2;
    const uint32_t exponent = (std::bit_cast<uint32_t>(number) >> 23U) % first_positive;
    return number < 0 ? first_positive - 1 - exponent : first_positive + exponent;
  }

  void add(const NumberBin& other) {
    range.add(other.range);
    count += other.count;
  }
};

/// The numbers that are no outliers, as one bin. `bins` are in order, and none is empty. The
/// outliers are one number, or fewer than `max_share` of all.
NumberBin usual_numbers(std::span<const NumberBin> bins, double max_share);

/// The bounds around the usual numbers. `all` is the whole column's range: a side that has no
/// outliers gets a wider bound, so that the model can extrapolate.
Outliers outliers_beyond(const Extent<double>& usual, const Extent<double>& all);

}  // namespace edl
