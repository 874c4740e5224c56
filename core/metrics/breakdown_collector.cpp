// Collects a "breakdown" of a model's errors for `edl report`: the confusion matrix, curves and
// residuals. Workers encode each scored record as a few floats, and the collector adds them up.
#include "core/metrics/breakdown_collector.h"

#include <cmath>

#include "core/base/maths.h"
#include "core/metrics/exponential_sum.h"
#include "core/metrics/metric.h"

namespace edl {
namespace {

constexpr size_t values_per_record = 4;  // A record's label, weight, prediction and log-odds.
/// A confusion matrix of more classes is unreadable, and would bloat metrics.jsonl.
constexpr size_t most_confusion_classes = 100;

float log_odds_of(std::span<const float> logits, size_t chosen) {
  const double others = sum_of_exponentials(logits.first(chosen), logits[chosen]) +
                        sum_of_exponentials(logits.subspan(chosen + 1), logits[chosen]);
  return static_cast<float>(-maths::log(others));
}

}  // namespace

// `scored` is a minibatch's labels and raw outputs, which for a classifier are logits.
std::vector<float> breakdown_values_of(const Scored& scored, const Target& target) {
  const float threshold = threshold_logit(target);  // A binary task's decision threshold.
  std::vector<float> values;
  values.reserve(values_per_record * scored.records);
  for (int64_t index = 0; index < scored.records; ++index) {
    const ScoredRecord record(scored, index);
    float prediction = record.outputs[0];
    float log_odds = 0;
    if (target.task != Task::regression) {
      const size_t predicted = likeliest_class(record.outputs, threshold);
      prediction = static_cast<float>(predicted);
      log_odds = record.is_binary() ? record.outputs[0] : log_odds_of(record.outputs, predicted);
    }
    if (record.weight == 0 || !std::isfinite(record.label) || !std::isfinite(prediction) ||
        std::isnan(log_odds)) {
      continue;
    }
    values.insert(values.end(),
                  {record.label, static_cast<float>(record.weight), prediction, log_odds});
  }
  return values;
}

BreakdownCollector::BreakdownCollector(const Target& target) : target_(target) {
  const size_t classes = target.classes.size();
  if (classes <= most_confusion_classes) confusion_.assign(classes, std::vector<double>(classes));
}

bool BreakdownCollector::add(std::span<const float> values) {
  const auto is_label = [&](float value) {
    if (target_.task == Task::regression) return std::isfinite(value);
    return value >= 0 && value < static_cast<float>(target_.classes.size());
  };
  for (; values.size() >= values_per_record; values = values.subspan(values_per_record)) {
    const float label = values[0];
    const float weight = values[1];
    const float prediction = values[2];
    const float log_odds = values[3];
    if (!is_label(label) || !is_label(prediction) || std::isnan(log_odds)) return false;
    if (!std::isfinite(weight) || weight <= 0) return false;

    if (target_.task == Task::regression) {
      residuals_.add(prediction, label, weight);
      continue;
    }
    // The log-odds are those of the positive class if binary, and else of the predicted class.
    scores_.add(log_odds, label == (target_.task == Task::binary ? 1 : prediction), weight);
    if (confusion_.empty()) continue;
    confusion_[static_cast<size_t>(label)][static_cast<size_t>(prediction)] += weight;
  }
  return values.empty();
}

Breakdown BreakdownCollector::finish() const {
  if (target_.task == Task::regression) return residuals_.breakdown(target_);
  Breakdown breakdown{.confusion = confusion_, .calibration = scores_.calibration()};
  if (target_.task == Task::binary) {
    breakdown.roc = scores_.roc();
    breakdown.precision_recall = scores_.precision_recall();
  }
  return breakdown;
}

}  // namespace edl
