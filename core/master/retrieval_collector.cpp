// Computes a retrieval model's metrics. For each record, a worker reports how many items scored
// above the true item and how many tied with it. The baseline ranks items by their popularity.
#include "core/master/score_collector.h"
#include "core/metrics/retrieval.h"

namespace edl {
namespace {

void add_ranks(const wire::MinibatchScores& scores, const wire::ItemRanks& ranks,
               RetrievalMetrics& metrics) {
  const wire::RetrievalScores& records = scores.retrieval();
  const int count = records.items_size();
  const auto is_full_or_empty = [&](int size) { return size == count || size == 0; };
  if (scores.records() != count || ranks.above_size() != count || ranks.tied_size() != count ||
      ranks.losses_size() != count || !is_full_or_empty(records.groups_size()) ||
      !is_full_or_empty(records.weights_size())) {
    refuse_scores();  // Throws: the message is malformed.
  }
  for (int i = 0; i < count; ++i) {
    // A group is the records with one value in the column `data.group`.
    metrics.add({.group = records.groups().empty() ? 0 : records.groups(i),
                 .item = records.items(i),
                 .above = ranks.above(i),
                 .tied = ranks.tied(i)},
                ranks.losses(i), records.weights().empty() ? 1 : records.weights(i));
  }
}

class RetrievalCollector final : public ScoreCollector {
 public:
  explicit RetrievalCollector(const RuntimeContext& runtime)
      : space_(runtime.files, std::string(runtime.scratch_folder), runtime.sizes.sort_memory_bytes),
        model_(runtime.plan.metrics.of_target(0), space_),
        popularity_(runtime.plan.metrics.of_target(0), space_) {}

  void take(const wire::MinibatchScores& scores) override {
    add_ranks(scores, scores.retrieval().model(), model_);
    add_ranks(scores, scores.retrieval().popularity(), popularity_);
    records_ += scores.records();
  }

  ScoringResult finish() override {
    return {.records = records_, .metrics = model_.finish(), .baseline = popularity_.finish()};
  }

 private:
  SortSpace space_;  // The memory and the scratch file in which the metrics sort the records.
  RetrievalMetrics model_;
  RetrievalMetrics popularity_;
  int64_t records_ = 0;
};

}  // namespace

std::unique_ptr<ScoreCollector> make_retrieval_collector(const RuntimeContext& runtime) {
  return std::make_unique<RetrievalCollector>(runtime);
}

}  // namespace edl
