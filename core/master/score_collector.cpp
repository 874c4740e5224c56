#include "core/master/score_collector.h"

#include "core/metrics/breakdown.h"
#include "core/predictions/prediction_writer.h"

namespace edl {
namespace {

[[noreturn]] void refuse_scores() { throw IoError("a worker sent scores that do not fit the job"); }

class EvaluationCollector final : public ScoreCollector {
 public:
  explicit EvaluationCollector(const Plan& plan)
      : metrics_(plan.metrics),
        total_(metrics_.empty_state()),
        breakdown_(plan.features.schema()) {}

  void take(const wire::MinibatchScores& scores) override {
    const MetricState part{.records = scores.records(),
                           .sums = {scores.sums().begin(), scores.sums().end()},
                           .scores = {scores.scores().begin(), scores.scores().end()}};
    if (!metrics_.merge(part, total_)) refuse_scores();
    if (!breakdown_.add({scores.guesses().data(), static_cast<size_t>(scores.guesses_size())})) {
      refuse_scores();
    }
  }

  ScoringResult finish() override {
    return {.records = total_.records,
            .metrics = metrics_.finish(total_),
            .confusion = breakdown_.confusion(),
            .roc = breakdown_.roc()};
  }

 private:
  const MetricSet& metrics_;
  MetricState total_;
  Breakdown breakdown_;
};

class PredictionCollector final : public ScoreCollector {
 public:
  PredictionCollector(const Plan& plan, FileSystem& files)
      : width_(plan.features.schema().output_width()) {
    if (!plan.output.path.empty()) {
      sinks_.push_back(make_prediction_writer(plan.features.schema(),
                                              plan.job.data.key.empty() ? "" : plan.job.data.key[0],
                                              plan.output, files, result_.warnings));
    }
    if (const std::string& processor = plan.job.predict.processor; !processor.empty()) {
      sinks_.push_back(plan.definition.hooks().processors.at(processor)());
    }
  }

  void take(const wire::MinibatchScores& scores) override {
    const std::string no_key;
    std::span<const float> outputs(scores.outputs().data(), scores.outputs_size());
    auto skipped = scores.skipped().begin();
    const int64_t rows = (std::ssize(outputs) / width_) + scores.skipped_size();
    for (int row = 0; row < rows; ++row, ++result_.records) {
      std::span<const float> record;
      if (skipped != scores.skipped().end() && *skipped == row) {
        ++skipped;
      } else {
        if (std::ssize(outputs) < width_) refuse_scores();
        record = outputs.first(width_);
        outputs = outputs.subspan(width_);
      }
      const std::string& key = row < scores.keys_size() ? scores.keys(row) : no_key;
      for (const auto& sink : sinks_) sink->take(result_.records, key, record);
    }
  }

  ScoringResult finish() override {
    for (const auto& sink : sinks_) sink->finish();
    return result_;
  }

 private:
  int64_t width_;
  ScoringResult result_;
  std::vector<std::unique_ptr<PredictionSink>> sinks_;
};

}  // namespace

std::unique_ptr<ScoreCollector> make_evaluation_collector(const Plan& plan) {
  return std::make_unique<EvaluationCollector>(plan);
}

std::unique_ptr<ScoreCollector> make_prediction_collector(const Plan& plan, FileSystem& files) {
  return std::make_unique<PredictionCollector>(plan, files);
}

}  // namespace edl
