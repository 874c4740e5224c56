// Turns the workers' scores into each target's metrics, its baseline (the metrics of a predictor
// that always gives the same answer) and its breakdown (data for charts of the errors). Memory use
// does not grow with the number of records.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <ranges>

#include "core/base/mapped.h"
#include "core/master/constant_predictor.h"
#include "core/master/score_collector.h"
#include "core/metrics/breakdown_collector.h"
#include "core/metrics/label_means.h"
#include "core/metrics/metric_collector.h"

namespace edl {
namespace {

template <typename Number>
std::span<const Number> span_of_field(const google::protobuf::RepeatedField<Number>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

/// A sum of weighted losses, for the model and for the constant predictor.
struct LossSums {
  double model = 0;
  double constant = 0;
  double weight = 0;

  [[nodiscard]] MetricValue mean() const {
    const auto mean_of = [this](double sum) {
      return std::isfinite(sum) ? ratio_of(sum, weight) : std::nullopt;
    };
    return {.model = mean_of(model), .constant = mean_of(constant)};
  }
};

class TargetCollector {
 public:
  TargetCollector(const Plan& plan, size_t target, SortSpace& space)
      : metrics_(plan.metrics.of_target(target)),
        collector_(metrics_, space),
        constant_(plan, target),
        breakdown_(metrics_.target()) {}

  /// Returns false if the scores are malformed.
  [[nodiscard]] bool add(const wire::TargetScores& scores) {
    const MetricPart part{.sums = span_of_field(scores.sums()),
                          .labels = span_of_field(scores.labels()),
                          .weights = span_of_field(scores.weights()),
                          .scores = span_of_field(scores.scores()),
                          .groups = span_of_field(scores.groups())};
    return constant_.add(part.labels, part.weights) && collector_.add(part) &&
           breakdown_.add(span_of_field(scores.breakdown_values()));
  }

  /// Appends the target's metrics, baseline and breakdown to `result`. The sole target of a job
  /// that sets `data.label` has no name. Its loss is the whole job's, and is not appended.
  LossSums finish(ScoringResult& result) {
    // Each label value's fraction of the records' total weight. Empty if a label is not finite.
    const std::vector<LabelShare> labels = constant_.label_shares();
    LossSums loss{.model = collector_.weighted_loss(), .weight = collector_.loss_weight()};
    if (loss.weight > 0)
      loss.constant = labels.empty() ? NAN : loss.weight * constant_.loss(labels);
    if (const Target& target = metrics_.target(); !target.name.empty()) {
      result.metrics.emplace_back(target.qualified("loss"), loss.mean().model);
      result.baseline.emplace_back(target.qualified("loss"), loss.mean().constant);
    }
    const std::vector<MetricValue> values = collector_.finish(labels);
    for (size_t i = 0; const TargetMetrics::NamedMetric& named : metrics_.metrics()) {
      const MetricValue& value = values[i++];
      result.metrics.emplace_back(named.name, value.model);
      if (!named.metric.from_plugin) result.baseline.emplace_back(named.name, value.constant);
    }
    result.breakdowns.push_back(breakdown_.finish());
    return loss;
  }

 private:
  const TargetMetrics& metrics_;
  MetricCollector collector_;
  ConstantPredictor constant_;
  BreakdownCollector breakdown_;
};

/// Appends each multi-label column's metrics, averaged over its labels, and then each target's.
void append_values(const Schema& schema, const std::vector<MetricValues>& of_targets,
                   MetricValues& all) {
  std::ranges::copy(label_means(schema.targets, of_targets), std::back_inserter(all));
  std::ranges::copy(of_targets | std::views::join, std::back_inserter(all));
}

class EvaluationCollector final : public ScoreCollector {
 public:
  explicit EvaluationCollector(const RuntimeContext& runtime)
      : schema_(runtime.plan.features.schema()),
        sort_space_(runtime.files, std::string(runtime.scratch_folder),
                    runtime.sizes.sort_memory_bytes) {
    targets_.reserve(schema_.targets.size());
    for (size_t i = 0; i < schema_.targets.size(); ++i)
      targets_.emplace_back(runtime.plan, i, sort_space_);
  }

  void take(const wire::MinibatchScores& scores) override {
    if (scores.targets_size() != std::ssize(targets_) ||
        __builtin_add_overflow(records_, scores.records(), &records_)) {
      refuse_scores();
    }
    weight_ += scores.weight();
    for (int i = 0; TargetCollector & target : targets_) {
      if (!target.add(scores.targets(i++))) refuse_scores();
    }
  }

  ScoringResult finish() override {
    ScoringResult result{
        .records = records_, .metrics = {{"loss", {}}}, .baseline = {{"loss", {}}}};
    // As in training, the targets' losses are added for each record, and a missing label adds
    // nothing.
    LossSums total{.weight = weight_};
    std::vector<ScoringResult> by_target(targets_.size());
    for (size_t i = 0; i < targets_.size(); ++i) {
      const LossSums loss = targets_[i].finish(by_target[i]);
      result.breakdowns.push_back(std::move(by_target[i].breakdowns.front()));
      total.model += schema_.targets[i].weight * loss.model;
      total.constant += schema_.targets[i].weight * loss.constant;
      if (!schema_.has_named_targets()) total = loss;
    }
    append_values(schema_, mapped(by_target, &ScoringResult::metrics), result.metrics);
    append_values(schema_, mapped(by_target, &ScoringResult::baseline), result.baseline);
    result.metrics.front().second = total.mean().model;
    result.baseline.front().second = total.mean().constant;
    if (std::ranges::none_of(result.baseline,
                             [](const auto& entry) { return entry.second.has_value(); })) {
      result.baseline.clear();
    }
    return result;
  }

 private:
  const Schema& schema_;
  SortSpace sort_space_;  // The memory and scratch file in which ranking metrics sort scores.
  std::vector<TargetCollector> targets_;
  int64_t records_ = 0;
  double weight_ = 0;  // The records' total weight.
};

}  // namespace

std::unique_ptr<ScoreCollector> make_evaluation_collector(const RuntimeContext& runtime) {
  if (runtime.plan.features.schema().is_retrieval()) return make_retrieval_collector(runtime);
  return std::make_unique<EvaluationCollector>(runtime);
}

}  // namespace edl
