#include "core/features/outliers.h"

#include <algorithm>
#include <cmath>

#include "core/base/maths.h"

namespace edl {
namespace {

// The gaps are in widths of the usual numbers' range. Nearer numbers are likely to be real, and
// leave their column enough spread to learn from.
constexpr double outlier_gap = 100;
constexpr double nines_gap = 10;
constexpr double stand_in_gap = 0.25;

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

/// 99, -999 and 9999 stand for "unknown" far more often than they are measured.
bool is_all_nines(const NumberBin& bin) {
  const double digits = maths::log10(std::abs(bin.range.least) + 1);
  return bin.range.least == bin.range.most && digits > 1 &&
         std::abs(digits - std::round(digits)) < 1e-12;
}

/// Whether the numbers on one side of the `usual` ones may be replaced: they lie far away, and are
/// either sentinels or too rare to learn from. Replacing others would merge real values.
bool are_replaceable(std::span<const NumberBin> side, const NumberBin& usual) {
  constexpr int64_t usual_per_rare = 1000;
  const double width = usual.range.most - usual.range.least;
  NumberBin others;  // Those that are not all nines.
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
      if (run.count < usual.count && run.range.least < run.range.most &&
          run.count >= least_usual_numbers &&
          static_cast<double>(all.count - run.count) < too_many &&
          are_stray(all_variety - variety, variety) && are_replaceable(bins.first(first), run) &&
          are_replaceable(bins.subspan(last + 1), run)) {
        usual = run;
      }
    }
  }
  return usual;
}

Outliers outliers_beyond(const Extent<double>& usual, const Extent<double>& all) {
  const double width =
      usual.least < usual.most ? usual.most - usual.least : 1;  // A constant has the scale 1.
  return {.below = usual.least - ((all.least < usual.least ? nines_gap : outlier_gap) * width),
          .above = usual.most + ((all.most > usual.most ? nines_gap : outlier_gap) * width),
          .low_stand_in = usual.least - (stand_in_gap * width),
          .high_stand_in = usual.most + (stand_in_gap * width)};
}

}  // namespace edl
