// Normalised discounted cumulative gain: how near the K top-scored records of a group come to the
// best possible K. A group is the records with one value of `data.group`, such as one query's.
#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "core/base/maths.h"
#include "core/metrics/metric.h"

namespace edl {
namespace {

/// As in scikit-learn, a record's gain is its label, and records with tied scores share their gains
/// evenly. A group is weighted by its records' mean weight, and is left out if all gains are 0.
/// Records arrive group by group, in order of falling score.
class GroupedGain final : public Ranking {
 public:
  GroupedGain(const Target& target, int64_t k) : zero_label_(zero_label(target)), k_(k) {
    // The logarithm's base, like the labels' scale, cancels in the ratio to the ideal order's gain.
    discounts_.reserve(k + 1);
    discounts_.push_back(0);
    for (int64_t place = 1; place <= k; ++place) {
      discounts_.push_back(discounts_.back() + (1 / maths::log(static_cast<double>(place) + 1)));
    }
  }

  void add(float label, double weight) override {
    ++group_.tied;
    group_.weight += weight;
    const double gain = label - zero_label_;
    if (gain <= 0) return;
    group_.tied_gain += gain;
    top_gains_.push_back(gain);
    std::ranges::push_heap(top_gains_, std::greater());
    if (std::ssize(top_gains_) <= k_) return;
    std::ranges::pop_heap(top_gains_, std::greater());
    top_gains_.pop_back();
  }

  void end_tie() override {
    group_.discounted_gain += gain_at(group_.placed, group_.tied, group_.tied_gain);
    group_.placed += group_.tied;
    group_.gain += group_.tied_gain;
    group_.tied = 0;
    group_.tied_gain = 0;
  }

  void end_group() override {
    std::ranges::sort(top_gains_, std::greater());
    double ideal = 0;
    for (int64_t place = 0; const double gain : top_gains_) ideal += gain_at(place++, 1, gain);
    if (ideal > 0) {
      const double weight = group_.weight / static_cast<double>(group_.placed);
      model_sum_ += weight * (group_.discounted_gain / ideal);
      constant_sum_ += weight * (gain_at(0, group_.placed, group_.gain) / ideal);
      weight_sum_ += weight;
    }
    group_ = {};
    top_gains_.clear();
  }

  [[nodiscard]] MetricValue value() const override {
    return {.model = ratio_of(model_sum_, weight_sum_),
            .constant = ratio_of(constant_sum_, weight_sum_)};
  }

 private:
  struct Group {
    int64_t placed = 0;  // The number of records ranked above the current tie.
    double gain = 0;     // The sum of the placed records' gains.
    double discounted_gain = 0;
    int64_t tied = 0;  // The number of records in the current tie.
    double tied_gain = 0;
    double weight = 0;
  };

  /// What `gain` is worth when it is spread evenly over `count` places from `first` on.
  [[nodiscard]] double gain_at(int64_t first, int64_t count, double gain) const {
    const double discount =
        discounts_[std::min(first + count, k_)] - discounts_[std::min(first, k_)];
    return gain / static_cast<double>(count) * discount;
  }

  double zero_label_;  // A raw label of 0, after regression's standardisation.
  int64_t k_;
  std::vector<double> discounts_;  // [k + 1]: entry n sums the discounts of the first n places.

  Group group_;
  std::vector<double> top_gains_;  // The group's k largest gains, as a heap with the least first.

  // Weighted sums of the groups' NDCG, for the model and for a predictor of one constant score.
  double model_sum_ = 0;
  double constant_sum_ = 0;
  double weight_sum_ = 0;
};

}  // namespace

Metric ndcg_metric(const Target& target, int64_t k) {
  return {.make_ranking = [target, k] { return std::make_unique<GroupedGain>(target, k); },
          .needs_groups = true};
}

}  // namespace edl
