// Where to cut one column of numbers into bins.
#pragma once

#include <cstdint>
#include <vector>

namespace edl {

struct LabelledNumber {
  float number = 0;
  float label = 0;  // A class's index, or a number.
};

/// Rising edges for at most `bins` bins, from the least number to the greatest. A column of few
/// values has those as its edges. In any other, up to half of the edges flank the clearest changes
/// of the label, and the others are quantiles. `classes` is 0 for a label that is a number.
std::vector<float> bin_edges(std::vector<LabelledNumber> sample, int64_t bins, int64_t classes);

}  // namespace edl
