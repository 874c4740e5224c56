// Collects the model outputs that workers send to the master in a prediction job. Writes them to
// the predictions file, and passes them to the plug-in that `predict.processor` names, if any.
#include "core/master/score_collector.h"

#include <fmt/format.h>

#include "core/predictions/prediction_writer.h"
#include "core/schema/label_units.h"

namespace edl {
namespace {

/// One record's outputs for the plug-in, with regression outputs converted to the label's units.
std::vector<float> outputs_for_processor(const Schema& schema, std::span<const float> outputs) {
  std::vector<float> all;
  for (const Target& target : schema.targets) {
    if (outputs.empty()) break;  // The record was skipped as invalid.
    const std::vector<float> own =
        all_in_label_units(target, outputs.subspan(all.size(), target.output_width()));
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

class PredictionCollector final : public ScoreCollector {
 public:
  PredictionCollector(const Plan& plan, FileSystem& files)
      : schema_(plan.features.schema()), keys_(plan.job.data.key.size()) {
    if (!plan.output.path.empty()) {
      writer_ =
          make_prediction_writer(schema_, plan.job.data.key, plan.output, files, result_.warnings);
    }
    if (const std::string& processor = plan.job.predict.processor; !processor.empty()) {
      processor_ = plan.definition.hooks().processors.at(processor)();
    }
  }

  void take(const wire::MinibatchScores& scores) override {
    const int64_t width = schema_.output_width();
    std::span<const float> outputs(scores.outputs().data(), scores.outputs_size());
    const int64_t rows = (std::ssize(outputs) / width) + scores.skipped_size();
    if (scores.keys_size() != rows * std::ssize(keys_)) refuse_scores();
    auto skipped = scores.skipped().begin();  // The rows of invalid records, which have no outputs.
    auto next_key = scores.keys().begin();
    for (int row = 0; row < rows; ++row, ++result_.records) {
      std::span<const float> record;
      if (skipped != scores.skipped().end() && *skipped == row) {
        ++skipped;
      } else {
        if (std::ssize(outputs) < width) refuse_scores();
        record = outputs.first(width);
        outputs = outputs.subspan(width);
      }
      for (std::string_view& key : keys_) key = *next_key++;
      if (writer_) writer_->write(keys_, record);
      if (!processor_) continue;
      processor_->take(result_.records, fmt::to_string(fmt::join(keys_, "\t")),
                       outputs_for_processor(schema_, record));
    }
  }

  ScoringResult finish() override {
    if (writer_) writer_->finish();
    if (processor_) processor_->finish();
    return result_;
  }

 private:
  const Schema& schema_;
  std::vector<std::string_view> keys_;  // The current record's values of the `data.key` columns.
  ScoringResult result_;
  std::unique_ptr<PredictionWriter> writer_;
  std::unique_ptr<PredictionSink> processor_;
};

}  // namespace

void refuse_scores() { throw IoError("a worker sent scores that do not fit the job"); }

std::unique_ptr<ScoreCollector> make_prediction_collector(const Plan& plan, FileSystem& files) {
  return std::make_unique<PredictionCollector>(plan, files);
}

}  // namespace edl
