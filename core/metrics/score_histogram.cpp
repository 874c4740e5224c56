// Derives ROC, precision-recall and calibration curves from a fine histogram of predicted log-odds.
#include "core/metrics/score_histogram.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/base/maths.h"

namespace edl {
namespace {

constexpr size_t score_bins = 32768;
constexpr double widest_asinh = 12;  // The asinh of log-odds of about 80,000.

/// Bins have equal widths in asinh(log-odds), a scale that is linear near 0 and then logarithmic.
size_t bin_of(double log_odds) {
  const double magnitude = std::abs(log_odds);
  const double asinh =
      std::copysign(maths::log(magnitude + std::sqrt((magnitude * magnitude) + 1)), log_odds);
  const double fraction = (std::clamp(asinh / widest_asinh, -1.0, 1.0) + 1) / 2;
  return static_cast<size_t>(fraction * (score_bins - 1));
}

double least_log_odds_in(size_t bin) {
  const double asinh = ((2.0 * static_cast<double>(bin) / (score_bins - 1)) - 1) * widest_asinh;
  return (maths::exp(asinh) - maths::exp(-asinh)) / 2;
}

double probability_at(double log_odds) { return 1 / (1 + maths::exp(-log_odds)); }

}  // namespace

// `negative` and `positive` are sums of record weights, and `expected_positive` is the sum of
// weight times predicted probability.
void ScoreHistogram::Bin::add(const Bin& other) {
  records += other.records;
  negative += other.negative;
  positive += other.positive;
  expected_positive += other.expected_positive;
}

// `came_true` is whether the record is a positive.
void ScoreHistogram::add(double log_odds, bool came_true, double weight) {
  const Bin record{.records = 1,
                   .negative = came_true ? 0 : weight,
                   .positive = came_true ? weight : 0,
                   .expected_positive = weight * probability_at(log_odds)};
  bins_.resize(score_bins);
  bins_[bin_of(log_odds)].add(record);
  total_.add(record);
}

NumberRows<2> ScoreHistogram::roc() const {
  constexpr double least_point_gap = 0.02;
  if (total_.negative == 0 || total_.positive == 0) return {};
  NumberRows<2> points = {{0, 0}};
  Bin above;
  for (const Bin& bin : std::views::reverse(bins_)) {
    if (bin.records == 0) continue;
    above.add(bin);
    const double false_positive_rate = above.negative / total_.negative;
    const double true_positive_rate = above.positive / total_.positive;
    if (above.records == total_.records ||
        false_positive_rate + true_positive_rate >=
            points.back()[0] + points.back()[1] + least_point_gap) {
      points.push_back({round_to_digits(false_positive_rate), round_to_digits(true_positive_rate)});
    }
  }
  return points;
}

// Each point is (recall, precision, threshold).
NumberRows<3> ScoreHistogram::precision_recall() const {
  constexpr double least_point_gap = 0.01;
  constexpr int threshold_digits = 6;  // Confident models crowd their thresholds just below 1.
  NumberRows<3> points;
  std::array<double, 3> latest{};
  double drawn_recall = 0;
  const auto draw = [&] {
    points.push_back({round_to_digits(latest[0]), round_to_digits(latest[1]),
                      round_to_digits(latest[2], threshold_digits)});
    drawn_recall = latest[0];
  };
  Bin above;
  for (size_t index = bins_.size(); index-- > 0;) {
    above.add(bins_[index]);
    if (bins_[index].positive == 0) continue;
    latest = {above.positive / total_.positive, above.positive / above.weight(),
              probability_at(least_log_odds_in(index))};
    if (latest[0] >= drawn_recall + least_point_gap) draw();
  }
  if (latest[0] > drawn_recall) draw();
  return points;
}

// Each point is (mean predicted probability, observed rate of positives, share of the weight) for a
// group of neighbouring bins. Groups of equal probability width would put all predictions of a rare
// class in one group, and groups of equal weight would say little about the few records with a high
// probability. So a group is full when its shares of the expected positives and of the expected
// negatives average a tenth.
NumberRows<3> ScoreHistogram::calibration() const {
  constexpr double group_share = 0.1;
  constexpr int64_t fewest_records = 15;
  const auto share_of = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  const auto is_full = [&](const Bin& group, double share) {
    const double positives = share_of(group.expected_positive, total_.expected_positive);
    const double negatives = share_of(group.weight() - group.expected_positive,
                                      total_.weight() - total_.expected_positive);
    return group.records >= fewest_records && (positives + negatives) / 2 >= share;
  };

  std::vector<Bin> groups;
  for (const Bin& bin : bins_) {
    if (bin.records == 0) continue;
    if (groups.empty() || is_full(groups.back(), group_share)) groups.emplace_back();
    groups.back().add(bin);
  }
  if (groups.size() > 1 && !is_full(groups.back(), group_share / 2)) {
    groups[groups.size() - 2].add(groups.back());
    groups.pop_back();
  }

  NumberRows<3> points;
  for (const Bin& group : groups) {
    points.push_back({round_to_digits(group.expected_positive / group.weight()),
                      round_to_digits(group.positive / group.weight()),
                      round_to_digits(group.weight() / total_.weight())});
  }
  return points;
}

}  // namespace edl
