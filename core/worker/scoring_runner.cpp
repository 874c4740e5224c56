#include <map>

#include "core/worker/assignment_runner.h"
#include "core/worker/run_queue.h"

namespace edl {
namespace {

/// A worker's part in one evaluation or prediction, which is called a round. The master leases runs
/// (ranges of consecutive minibatches), and the worker sends each run's scores in one message.
class ScoringRunner final : public AssignmentRunner {
 public:
  explicit ScoringRunner(const RunnerContext& context)
      : context_(context), pipeline_(context.pipeline) {}

  void assign(const wire::Assignment& assignment) override {
    const wire::ScoringLeases& leases = assignment.scoring();
    if (leases.round() != round_) leave();
    round_ = leases.round();
    version_ = leases.version();
    // A segment is a group of new data files, which is evaluated before it is trained on.
    source_ = assignment.has_segment() ? Engine::Source::new_segment : Engine::Source::scoring;
    runs_.assign(leases.runs());
    std::erase_if(run_scores_,
                  [&](const auto& entry) { return runs_.find(entry.first) == nullptr; });
    if (runs_.find(current_run_) == nullptr) pipeline_.abandon_fetch();
  }

  // Drops all the work of the current round.
  void leave() override {
    ++leave_count_;
    round_ = 0;
    runs_.clear();
    run_scores_.clear();
    dense_weights_.reset();
    item_minibatches_scored_ = 0;
    pipeline_.abandon_fetch();
  }

  void advance() override {
    if (std::optional<Fetched> fetched = pipeline_.take_fetched()) {
      score_fetched(*fetched);
    } else if (const wire::RangeLease* run = runs_.lowest();
               run != nullptr && !pipeline_.fetching()) {
      fetch(*run);
    }
  }

  // Resends a run's scores until the master acknowledges them by no longer assigning that run.
  void tick() override {
    for (auto& [id, run_scores] : run_scores_) {
      if (run_scores.was_sent && run_scores.retry.expired(context_.outbox.now)) {
        context_.tell_master(run_scores.message);
      }
    }
  }

 private:
  struct RunScores {
    Message message;
    bool was_sent = false;
    Retry retry;
  };

  /// A retrieval model must first score every candidate item, before any leased minibatch.
  [[nodiscard]] bool has_unscored_items() const {
    return item_minibatches_scored_ < pipeline_.item_minibatches();
  }

  void fetch(const wire::RangeLease& run) {
    current_run_ = run.id();
    // `next` is the minibatch to read ahead. The dense weights are pulled unless `dense` has them.
    MinibatchTask task{.source = source_,
                       .number = {.index = run.first()},
                       .next = {.index = std::min(run.first() + 1, run.end() - 1)},
                       .dense = dense_weights_};
    if (has_unscored_items()) {
      task.source = Engine::Source::items;
      task.number = {.index = item_minibatches_scored_};
    }
    task.pull.set_rule(wire::Pull::FIXED);  // Exactly this version, without waiting for it.
    task.pull.set_version(version_);
    task.pull.set_unseen_zeros(true);  // An id that was never trained reads as zeros.
    pipeline_.fetch(std::move(task));
  }

  void score_fetched(const Fetched& fetched) {
    if (!fetched.served) {  // The servers are past the round's version, so the round is over.
      leave();
      return;
    }
    dense_weights_ = fetched.weights.dense;
    pipeline_.score(fetched.weights, [this, id = current_run_,
                                      leave_count = leave_count_](wire::MinibatchScores scores) {
      if (leave_count != leave_count_) return;
      if (has_unscored_items()) {
        ++item_minibatches_scored_;
      } else if (wire::RangeLease* run = runs_.find(id)) {
        add_scores(*run, std::move(scores));
      }
    });
  }

  void add_scores(wire::RangeLease& run, wire::MinibatchScores minibatch) {
    RunScores& run_scores = run_scores_[run.id()];
    wire::Scores& scores = *run_scores.message.header.mutable_scores();
    if (!scores.has_run()) {
      scores.set_round(round_);
      *scores.mutable_run() = run;
    }
    *scores.add_minibatches() = std::move(minibatch);
    run.set_first(run.first() + 1);
    if (run.first() < run.end()) return;
    run_scores.was_sent = true;
    run_scores.retry.start(context_.outbox.now, static_cast<int64_t>(scores.ByteSizeLong()));
    context_.tell_master(run_scores.message);
  }

  RunnerContext context_;
  MinibatchPipeline& pipeline_;

  uint64_t round_ = 0;   // The master's number for this evaluation or prediction. 0 for none.
  int64_t version_ = 0;  // Of the weights to score with.
  Engine::Source source_ = Engine::Source::scoring;
  RunQueue runs_;
  uint64_t current_run_ = 0;
  std::map<uint64_t, RunScores> run_scores_;  // By run.
  std::optional<Blob> dense_weights_;
  int64_t item_minibatches_scored_ = 0;  // Minibatches of candidate items done in this round.
  uint64_t leave_count_ = 0;             // Lets scores begun before a `leave` be dropped.
};

}  // namespace

std::unique_ptr<AssignmentRunner> make_scoring_runner(const RunnerContext& context) {
  return std::make_unique<ScoringRunner>(context);
}

}  // namespace edl
