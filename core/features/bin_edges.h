// Where to cut one column of numbers into bins.
#pragma once

#include <cstdint>
#include <vector>

namespace edl {

struct LabelledNumber {
  float number = 0;
  float label = 0;  // A class's index, or a number.
};

/// Returns ascending edges for at most `bins` bins, from the least number to the greatest. If the
/// column has few distinct values, they are the edges. Otherwise up to half of the edges lie on
/// both sides of the points where the label changes most, and the remaining edges are quantiles.
/// `classes` is the number of classes, or 0 for a numeric label.
std::vector<float> bin_edges(std::vector<LabelledNumber> sample, int64_t bins, int64_t classes);

}  // namespace edl
