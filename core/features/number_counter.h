// Gathers the mean, the variance and a histogram of one numeric feature, on one thread.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/features/feature_stats.h"

namespace edl {

/// Small whole numbers, such as flags and ratings, are only tallied, and each distinct one enters
/// the moments and the histogram once per call of `finish_block`. The results are the same whether
/// the numbers come through `add` or through `add_batch`.
class NumberCounter {
 public:
  static constexpr size_t max_batch = 64;

  /// If the feature takes a signed log, sign(x) log(1 + |x|), that is applied first. In the moments
  /// but not in the histogram, a number beyond the feature's outlier bounds gets a milder value.
  explicit NumberCounter(const Feature& feature)
      : takes_signed_log_(feature.takes_signed_log),
        may_tally_(feature.column.width == 1),
        outliers_(feature.outliers) {}

  /// `number` is not NaN.
  void add(double number) {
    if (may_tally_ && number >= 0 && number < tally_limit && number == static_cast<int>(number)) {
      ++tallies()[static_cast<int>(number)];
    } else {
      add_untallied(number, 1);
    }
  }

  /// Adds those of the first `count` numbers that are not NaN. Any past `count` must be NaN. Only
  /// for a column with one number per record.
  void add_batch(const std::array<double, max_batch>& numbers, size_t count);

  /// The moments of a block: the numbers that were added since the last call.
  Moments finish_block();

  /// The histogram's used bins as of the last `finish_block`, in no order.
  [[nodiscard]] std::span<const NumberBin> bins() const {
    return std::span(bins_).subspan(bins_.empty() ? 0 : 1);
  }

 private:
  static constexpr int64_t tally_limit = 256;

  uint32_t* tallies() {
    if (tallies_.empty()) tallies_.resize(tally_limit + 1);
    return tallies_.data();
  }

  void add_untallied(double number, int64_t times);
  void add_untallied(std::span<const double> numbers);
  void start_histogram();
  void add_to_bin(double number, int64_t times);
  /// Adds a number that is outside the range its bin has seen so far. Creates the bin if need be.
  void widen_bin(double number, int64_t times);

  bool takes_signed_log_;
  bool may_tally_;  // False for a column of vectors, whose numbers could overflow a 32-bit tally.
  OutlierBounds outliers_;

  /// How often the block has each whole number below `tally_limit`, or empty if it has none. The
  /// last element absorbs all other values, and is not read.
  std::vector<uint32_t> tallies_;

  // The block's sums are relative to `origin_`, the first number that they took. That keeps them
  // precise when the mean is large.
  int64_t count_ = 0;
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;

  // The histogram is by sign and exponent, and a bin takes memory only once it is used.
  std::vector<NumberBin> bins_;          // The first stays empty, and stands for all unused bins.
  std::vector<uint16_t> bin_positions_;  // Maps a sign and exponent to an index in `bins_`.
};

}  // namespace edl
