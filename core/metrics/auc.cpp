// Exact ROC AUC, grouped ROC AUC and precision-recall AUC. Records arrive by descending score, and
// `end_tie` follows each set of equal scores. For grouped AUC they arrive group by group, where a
// group is the records that share a value in the job's `data.group` column. Each metric also gives
// its value for a `constant` predictor.
#include <memory>

#include "core/metrics/metric.h"

namespace edl {
namespace {

/// The total weight of some records of each class.
struct ClassTotals {
  double positives = 0;
  double negatives = 0;

  [[nodiscard]] double both() const { return positives + negatives; }
  void add(float label, double weight) { (label == 1 ? positives : negatives) += weight; }
  /// Adds the totals of `other`, and resets `other` to zero.
  void take(ClassTotals& other) {
    positives += other.positives;
    negatives += other.negatives;
    other = {};
  }
};

/// The chance that a positive record outscores a negative one, with a tie counting half.
class RocArea final : public Ranking {
 public:
  void add(float label, double weight) override { tied_.add(label, weight); }

  void end_tie() override {
    wins_ += tied_.negatives * (above_.positives + (tied_.positives / 2));
    above_.take(tied_);
  }

  [[nodiscard]] MetricValue value() const override {
    const std::optional<double> area = ratio_of(wins_, above_.positives * above_.negatives);
    return area ? MetricValue{.model = area, .constant = 0.5} : MetricValue{};
  }

  [[nodiscard]] double weight() const { return above_.both(); }

 private:
  ClassTotals tied_;
  ClassTotals above_;  // The records with higher scores than the tied ones.
  double wins_ = 0;    // The weight of the positive-negative pairs that are ranked correctly.
};

/// The mean ROC AUC of the groups that have both classes, each weighted by its records' total
/// weight.
class GroupedRocArea final : public Ranking {
 public:
  void add(float label, double weight) override { group_.add(label, weight); }
  void end_tie() override { group_.end_tie(); }

  void end_group() override {
    if (const std::optional<double> area = group_.value().model) {
      weighted_area_sum_ += group_.weight() * *area;
      weight_ += group_.weight();
    }
    group_ = {};
  }

  [[nodiscard]] MetricValue value() const override {
    return weight_ > 0 ? MetricValue{.model = weighted_area_sum_ / weight_, .constant = 0.5}
                       : MetricValue{};
  }

 private:
  RocArea group_;
  double weighted_area_sum_ = 0;
  double weight_ = 0;
};

/// The mean, over the positive records, of the precision among the records scoring at least as
/// high.
class AveragePrecision final : public Ranking {
 public:
  void add(float label, double weight) override { tied_.add(label, weight); }

  void end_tie() override {
    const double new_positives = tied_.positives;
    seen_.take(tied_);
    precision_sum_ += new_positives * seen_.positives / seen_.both();
  }

  [[nodiscard]] MetricValue value() const override {
    if (seen_.positives == 0) return {};
    return {.model = precision_sum_ / seen_.positives, .constant = seen_.positives / seen_.both()};
  }

 private:
  ClassTotals tied_;
  ClassTotals seen_;
  double precision_sum_ = 0;
};

}  // namespace

Metric auc_metric(const Target& /*target*/) {
  return {.make_ranking = [] { return std::make_unique<RocArea>(); }};
}

Metric gauc_metric(const Target& /*target*/) {
  return {.make_ranking = [] { return std::make_unique<GroupedRocArea>(); }, .needs_groups = true};
}

Metric pr_auc_metric(const Target& /*target*/) {
  return {.make_ranking = [] { return std::make_unique<AveragePrecision>(); }};
}

}  // namespace edl
