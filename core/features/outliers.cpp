// Finds a column's outliers: numbers that a wide gap separates from its other, "usual" numbers. An
// outlier is later replaced by a stand-in just outside the usual range. A `NumberBin` holds the
// count and range of some of the column's numbers.
#include "core/features/outliers.h"

#include <algorithm>
#include <cmath>

#include "core/base/maths.h"

namespace edl {
namespace {

// Distances from the usual numbers' range, in multiples of its width. Numbers nearer than
// `outlier_gap` are likely to be real, and leave their column enough spread to learn from.
constexpr double outlier_gap = 100;
constexpr double nines_gap = 10;  // The smaller gap that suffices for a sentinel such as 9999.
constexpr double stand_in_gap = 0.25;

/// Estimates how many distinct numbers a bin has. A bin of one repeated value, like a sentinel or a
/// sparse column's zero, counts as 1.
int64_t variety_of(const NumberBin& bin) {
  return bin.range.least == bin.range.most ? 1 : bin.count;
}

/// Whether `variety` distinct numbers beyond a gap are few enough to be outliers. Many would be a
/// second cluster, which the model must see.
bool are_stray(int64_t variety, int64_t usual_variety) {
  constexpr int64_t usual_per_stray = 10;
  return variety < usual_variety &&
         variety <= std::max<int64_t>(2, usual_variety / usual_per_stray);
}

/// 99, -999 and 9999 stand for "unknown" far more often than they are measured.
bool is_all_nines(const NumberBin& bin) {
  const double digits = maths::log10(std::abs(bin.range.least) + 1);
  return bin.range.least == bin.range.most && digits > 1 &&
         std::abs(digits - std::round(digits)) < 1e-12;
}

/// Whether the numbers on one side of the `usual` ones may be replaced: they lie far away, and are
/// either sentinels or too rare to learn from. Replacing any others would merge real values.
bool are_replaceable(std::span<const NumberBin> side, const NumberBin& usual) {
  constexpr int64_t usual_per_rare = 1000;
  const double width = usual.range.most - usual.range.least;
  NumberBin others;  // The numbers in `side` that are not all nines.
  for (const NumberBin& bin : side) {
    const double gap =
        std::max(bin.range.least - usual.range.most, usual.range.least - bin.range.most);
    if (gap <= (is_all_nines(bin) ? nines_gap : outlier_gap) * width) return false;
    if (!is_all_nines(bin)) others.add(bin);
  }
  return others.count <= std::max<int64_t>(2, usual.count / usual_per_rare) ||
         others.range.least == others.range.most;
}

}  // namespace

// Merges the ascending `bins`, except those of outliers. It leaves out at most one number, or else
// under `max_share` of them all, and none unless at least `least_usual_numbers` would remain.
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
    NumberBin candidate;
    int64_t variety = 0;
    for (size_t last = first; last < bins.size(); ++last) {
      candidate.add(bins[last]);
      variety += variety_of(bins[last]);
      if (candidate.count < usual.count && candidate.range.least < candidate.range.most &&
          candidate.count >= least_usual_numbers &&
          static_cast<double>(all.count - candidate.count) < too_many &&
          are_stray(all_variety - variety, variety) &&
          are_replaceable(bins.first(first), candidate) &&
          are_replaceable(bins.subspan(last + 1), candidate)) {
        usual = candidate;
      }
    }
  }
  return usual;
}

// The thresholds below and above which a number is an outlier, and the stand-ins. `all` is the
// whole column's range. A threshold lies farther from `usual` on a side without outliers than on
// one with them, to let the model extrapolate.
OutlierBounds outliers_beyond(const Extent<double>& usual, const Extent<double>& all) {
  // If the usual numbers are all equal, their range counts as having width 1.
  const double width = usual.least < usual.most ? usual.most - usual.least : 1;
  return {.below = usual.least - ((all.least < usual.least ? nines_gap : outlier_gap) * width),
          .above = usual.most + ((all.most > usual.most ? nines_gap : outlier_gap) * width),
          .low_stand_in = usual.least - (stand_in_gap * width),
          .high_stand_in = usual.most + (stand_in_gap * width)};
}

}  // namespace edl
