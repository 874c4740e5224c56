// Spreads one evaluation or prediction (a round) over the workers. Each worker leases runs, which
// are ranges of consecutive minibatches. A collector gets each minibatch's scores (the values for
// the metrics, or the predictions) once and in order.
#include "core/master/scoring_rounds.h"

#include <algorithm>

#include "core/dataset/extra_passes.h"
#include "core/metrics/target_metrics.h"

namespace edl {
namespace {

constexpr int64_t longest_scoring_run = 64;  // In minibatches.
/// Bounds the scores that are buffered while a slow worker's earlier run is missing.
constexpr int64_t runs_ahead_per_worker = 16;
/// Bounds the buffered scores in bytes, the tighter limit for large minibatches and wide outputs.
constexpr int64_t most_buffered_bytes = int64_t{64} << 20;

/// About the size of one minibatch's scores.
int64_t minibatch_score_bytes(const Plan& plan) {
  constexpr int64_t evaluated_record_bytes = 36;  // A label, weight, score, group and prediction.
  const Schema& schema = plan.features.schema();
  const int64_t records = plan.job.train.minibatch_size;
  if (plan.purpose == Purpose::predict)
    return records * schema.output_width() * int64_t{sizeof(float)};
  int64_t bytes = 0;
  for (size_t target = 0; target < schema.targets.size(); ++target) {
    // Besides its records, a minibatch has the sums from which the metrics are computed.
    const size_t sum_bytes = plan.metrics.of_target(target).sum_count() * sizeof(double);
    bytes += (records * evaluated_record_bytes) + static_cast<int64_t>(sum_bytes);
  }
  return bytes;
}

}  // namespace

int64_t minibatches_to_score(const Plan& plan, const PreparedData& data) {
  // Metrics per slice of the data, and feature importance, need extra passes over the records.
  // Their minibatches are numbered after those of the main pass.
  const std::vector<ExtraPass> passes = extra_passes_of(data);
  if (!passes.empty()) return passes.back().end_minibatch();
  const Job& job = plan.job;
  const std::optional<int64_t> most = plan.purpose == Purpose::predict
                                          ? job.predict.max_minibatches
                                          : job.evaluation.max_minibatches;
  const int64_t all = ceil_div(data.records, job.train.minibatch_size);
  return most && *most >= 0 ? std::min(all, *most) : all;
}

// Scores the model as it is after `version` training steps. `then` later gets the result.
void ScoringRounds::begin(int64_t version, const PreparedData& data,
                          std::shared_ptr<ScoreCollector> collector,
                          std::function<void(ScoringResult)> then) {
  most_buffered_minibatches_ = most_buffered_bytes / minibatch_score_bytes(plan_);
  minibatches_ = minibatches_to_score(plan_, data);
  round_ = Round{.number = ++rounds_,
                 .version = version,
                 .collector = std::move(collector),
                 .then = std::move(then)};
  leases_.open(/*first=*/0);
  advance();
}

void ScoringRounds::cancel() {
  round_.reset();
  worker_pool_.assign_nothing_to_all();
}

void ScoringRounds::take(NodeId worker, wire::Scores scores) {
  if (!round_ || scores.round() != round_->number) return;
  wire::RangeLease run = scores.run();
  const bool is_valid = run.first() >= 0 && run.first() < run.end() && run.end() <= minibatches_ &&
                        run.end() - run.first() == scores.minibatches_size();
  if (!is_valid) return;

  // Minibatches below `collected` have gone to the collector. Later ones wait in `arrived`.
  for (wire::MinibatchScores& minibatch : *scores.mutable_minibatches()) {
    const bool is_new = run.first() >= round_->collected &&
                        round_->arrived.try_emplace(run.first(), std::move(minibatch)).second;
    if (is_new) worker_pool_.note_progress();
    run.set_first(run.first() + 1);
  }
  leases_.record_progress(worker, /*remaining=*/run);
  advance();
}

void ScoringRounds::advance() {
  if (!round_) return;
  if (!collector_working_) collect_in_order(*round_);
  lend(*round_);
}

void ScoringRounds::lend(const Round& round) {
  // However large the scores are, four runs per worker are allowed: two that it has leased, and two
  // whose scores wait for the collector.
  const int64_t workers = std::max<int64_t>(1, std::ssize(worker_pool_.active_workers()));
  const int64_t least_runs = 4 * workers;
  const int64_t ahead =  // How many minibatches past the collected ones may be leased.
      std::clamp(most_buffered_minibatches_, least_runs,
                 workers * runs_ahead_per_worker * longest_scoring_run);
  const int64_t longest_run = std::min(longest_scoring_run, ahead / least_runs);
  // A run has as many minibatches as take a tenth of a second, up to `longest_run`.
  leases_.lend(worker_pool_.active_workers(),
               {.limit = std::min(minibatches_, round.collected + ahead),
                .run_length = default_run_length(worker_pool_.quickest_minibatch_time().count(),
                                                 longest_run)});
  for (const NodeId worker : leases_.take_changed_workers()) {  // Those whose leases changed.
    wire::Assignment assignment;
    wire::ScoringLeases& leases = *assignment.mutable_scoring();
    leases.set_round(round.number);
    leases.set_version(round.version);
    for (wire::RangeLease& run : leases_.runs_of(worker)) *leases.add_runs() = std::move(run);
    worker_pool_.assign(worker, std::move(assignment));
  }
}

void ScoringRounds::collect_in_order(Round& round) {
  std::vector<wire::MinibatchScores> ready;
  for (; round.arrived.contains(round.collected); ++round.collected) {
    ready.push_back(std::move(round.arrived.extract(round.collected).mapped()));
  }
  const bool is_last = round.collected == minibatches_;
  if (ready.empty() && !is_last) return;

  collector_working_ = true;
  auto result = std::make_shared<ScoringResult>();
  // The first function is the slow work. The second runs as an event handler once it is done.
  outbox_.run(
      LongWork::Lane::foreground,
      [collector = round.collector, ready = std::move(ready), is_last, result] {
        for (const wire::MinibatchScores& scores : ready) collector->take(scores);
        if (is_last) *result = collector->finish();
      },
      [this, number = round.number, is_last, result] {
        collector_working_ = false;
        if (!is_last || !round_ || round_->number != number) {
          advance();
          return;
        }
        const std::function<void(ScoringResult)> then = std::move(round_->then);
        cancel();
        then(std::move(*result));
      });
}

void ScoringRounds::fill_in(wire::Report& report) const {
  if (!round_) return;
  report.set_scored_minibatches(round_->collected);
  report.set_scoring_minibatches(minibatches_);
}

}  // namespace edl
