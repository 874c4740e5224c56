// Computes metrics per slice (`--by COLUMN`) and permutation importance, from the extra passes that
// `edl evaluate` makes after the whole data set. Each repeat of the importance scores a sample, and
// then that sample with each column shuffled. Every pass is collected as a separate evaluation, so
// only one pass's scores are in memory at a time. A Finding is one slice's metrics or one column's
// importance, and a `baseline` is what a constant predictor scores.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/base/mapped.h"
#include "core/dataset/extra_passes.h"
#include "core/master/score_collector.h"
#include "core/metrics/metric.h"

namespace edl {
namespace {

/// How much worse each metric is in `shuffled` than in `unshuffled`.
MetricValues worsening(const MetricSet& metrics, const MetricValues& unshuffled,
                       MetricValues shuffled) {
  for (size_t i = 0; i < shuffled.size(); ++i) {
    auto& [name, value] = shuffled[i];
    const std::optional<double> before = unshuffled[i].second;
    if (!before || !value) {
      value.reset();
    } else {
      // Both values are first put on a scale where higher is better.
      value = metrics.higher_is_better_value(name, *before) -
              metrics.higher_is_better_value(name, *value);
    }
  }
  return shuffled;
}

/// Averages each metric over the repeats in which it is defined. The standard deviation is of the
/// first metric only.
Finding mean_of_repeats(const std::vector<Finding>& repeats) {
  Finding mean = repeats.front();
  for (size_t i = 0; i < mean.metrics.size(); ++i) {
    std::vector<double> values;
    for (const Finding& repeat : repeats) {
      if (const std::optional<double> value = repeat.metrics[i].second) values.push_back(*value);
    }
    const auto count = static_cast<double>(values.size());
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    mean.metrics[i].second = ratio_of(sum, count);
    if (i > 0 || values.size() < 2) continue;
    double squares = 0;
    for (const double value : values) squares += (value - (sum / count)) * (value - (sum / count));
    mean.standard_deviation = std::sqrt(squares / (count - 1));
  }
  return mean;
}

class PassesCollector final : public ScoreCollector {
 public:
  explicit PassesCollector(const RuntimeContext& runtime)
      : runtime_(runtime),
        passes_(extra_passes_of(*runtime.plan.scoring_data)),
        pass_collector_(make_evaluation_collector(runtime)) {}

  void take(const wire::MinibatchScores& scores) override {
    if (passes_begun_ < passes_.size() &&
        passes_[passes_begun_].first_minibatch() == minibatches_taken_) {
      end_pass();
      ++passes_begun_;
      pass_collector_ = make_evaluation_collector(runtime_);
    }
    pass_collector_->take(scores);
    ++minibatches_taken_;
  }

  ScoringResult finish() override {
    end_pass();
    std::vector<Finding> columns = mapped(std::views::values(repeats_), mean_of_repeats);
    std::ranges::stable_sort(columns, std::greater(),
                             [](const Finding& column) { return column.metrics[0].second; });
    result_.findings.insert(result_.findings.end(), columns.begin(), columns.end());
    return std::move(result_);
  }

 private:
  void end_pass() {
    ScoringResult scored = pass_collector_->finish();
    if (passes_begun_ == 0) {
      result_ = std::move(scored);
      return;
    }
    const ExtraPass& pass = passes_[passes_begun_ - 1];
    if (pass.kind() == ExtraPass::SAMPLE) {
      sample_metrics_ = std::move(scored.metrics);
      // A metric that ranks within groups of records is dropped, as a sample breaks up the groups.
      for (auto& [name, value] : sample_metrics_) {
        if (scored.records < result_.records && runtime_.plan.metrics.needs_groups(name))
          value.reset();
      }
    } else if (pass.kind() == ExtraPass::SHUFFLED) {
      repeats_[pass.input()].push_back({.kind = Finding::Kind::importance,
                                        .name = pass.name(),
                                        .records = scored.records,
                                        .metrics = worsening(runtime_.plan.metrics, sample_metrics_,
                                                             std::move(scored.metrics))});
    } else if (scored.records > 0) {  // A slice: the records with one value of the column.
      result_.findings.push_back({.name = pass.name(),
                                  .records = scored.records,
                                  .metrics = std::move(scored.metrics),
                                  .baseline = std::move(scored.baseline)});
    }
  }

  RuntimeContext runtime_;
  std::vector<ExtraPass> passes_;
  size_t passes_begun_ = 0;  // At 0, the main pass over the whole data set is being collected.
  int64_t minibatches_taken_ = 0;
  std::unique_ptr<ScoreCollector> pass_collector_;

  ScoringResult result_;
  MetricValues sample_metrics_;  // Of the present repeat, with nothing shuffled.
  std::map<int64_t, std::vector<Finding>> repeats_;  // By the shuffled column's first feature.
};

}  // namespace

std::unique_ptr<ScoreCollector> make_multi_pass_collector(const RuntimeContext& runtime) {
  return std::make_unique<PassesCollector>(runtime);
}

}  // namespace edl
