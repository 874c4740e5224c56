#include "core/features/outliers.h"

#include <algorithm>

namespace edl {
namespace {

// Both gaps are in widths of the usual numbers' range.
constexpr float outlier_gap = 10;
constexpr float stand_in_gap = 0.25F;

/// A value that repeats, like a sentinel or a sparse column's zero, counts once.
int64_t variety_of(const NumberBin& bin) {
  return bin.range.least == bin.range.most ? 1 : bin.count;
}

/// Many different numbers beyond a gap are a second cluster, which the model must see.
bool are_stray(int64_t variety, int64_t usual_variety) {
  constexpr int64_t usual_per_stray = 10;
  return variety < usual_variety &&
         variety <= std::max<int64_t>(2, usual_variety / usual_per_stray);
}

}  // namespace

NumberBin usual_numbers(std::span<const NumberBin> bins, double max_share) {
  NumberBin all;
  int64_t all_variety = 0;
  for (const NumberBin& bin : bins) {
    all.add(bin);
    all_variety += variety_of(bin);
  }
  const double too_many = std::max(2.0, max_share * static_cast<double>(all.count));

  NumberBin usual = all;
  for (size_t first = 0; first < bins.size(); ++first) {
    NumberBin run;
    int64_t variety = 0;
    for (size_t last = first; last < bins.size(); ++last) {
      run.add(bins[last]);
      variety += variety_of(bins[last]);
      const Outliers outliers = outliers_beyond(run.range);
      if (first > 0 && bins[first - 1].range.most >= outliers.below) continue;
      if (last + 1 < bins.size() && bins[last + 1].range.least <= outliers.above) continue;
      if (run.count < usual.count && run.range.least < run.range.most &&
          run.count >= least_usual_numbers &&
          static_cast<double>(all.count - run.count) < too_many &&
          are_stray(all_variety - variety, variety)) {
        usual = run;
      }
    }
  }
  return usual;
}

Outliers outliers_beyond(const Extent<float>& usual) {
  const float width =
      usual.least < usual.most ? usual.most - usual.least : 1;  // A constant has the scale 1.
  return {.below = usual.least - (outlier_gap * width),
          .above = usual.most + (outlier_gap * width),
          .low_stand_in = usual.least - (stand_in_gap * width),
          .high_stand_in = usual.most + (stand_in_gap * width)};
}

}  // namespace edl
