// A worker's loop in asynchronous training: it fetches weights, computes a minibatch's gradient and
// pushes it to the servers. The master leases minibatches in runs (consecutive ranges).
// Each server holds one shard of the model, and `context.map` says which weights are in which.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/runtime/failure.h"
#include "core/worker/assignment_runner.h"
#include "core/worker/local_copy.h"
#include "core/worker/run_queue.h"

namespace edl {
namespace {

/// After this many rejections of one minibatch, the worker asks for a turn: the master pauses the
/// other workers, so that the retried push cannot be stale.
constexpr int64_t rejections_before_asking_for_a_turn = 3;

/// Trains on the leased minibatches, and retries each until every shard accepts its gradient.
class AsyncRunner final : public AssignmentRunner {
 public:
  explicit AsyncRunner(const RunnerContext& context)
      : context_(context),
        pipeline_(context.pipeline),
        options_(context.runtime.plan.job.train),
        schedule_(pipeline_.assigned_segment().schedule()),
        copy_(context.runtime, context.map) {}

  void assign(const wire::Assignment& assignment) override {
    leases_ = assignment.training();
    runs_.assign(leases_.runs());
    if (attempt_ && runs_.find(attempt_->run) == nullptr) give_up();
  }

  /// Drops the assignment.
  void leave() override {
    runs_.clear();
    give_up();
  }

  void advance() override {
    if (attempt_ && pipeline_.pushes().answered()) handle_push_answers(*attempt_);
    if (!attempt_) choose_minibatch();
    if (!attempt_) return;
    if (attempt_->under_way) {
      if (std::optional<Fetched> fetched = pipeline_.take_fetched())
        train_and_push(*attempt_, *fetched);
    } else if (may_try(*attempt_)) {
      fetch(*attempt_);
    }
  }

  void fill_in(wire::WorkerStatus& status) const override {
    for (const wire::RangeLease& run : runs_.remaining()) *status.add_remaining() = run;
    status.set_idle(!attempt_ || !attempt_->under_way);
    // Reporting a minibatch as stuck asks the master for a turn.
    if (attempt_ && needs_turn(*attempt_)) status.set_stuck(attempt_->step);
  }

 private:
  struct Attempt {
    uint64_t run = 0;  // The id of the leased run of minibatches.
    int64_t step = 0;  // The step of the schedule. It has a single minibatch, at index (slot) 0.
    int64_t rejections = 0;
    bool under_way = false;
    MinibatchGradient gradient;  // Kept while the push is under way.
  };

  static bool needs_turn(const Attempt& attempt) {
    return attempt.rejections >= rejections_before_asking_for_a_turn;
  }

  [[nodiscard]] bool may_try(const Attempt& attempt) const {
    if (needs_turn(attempt)) return leases_.has_turn() && leases_.turn() == attempt.step;
    return !leases_.hold();  // The master holds this worker back during another worker's turn.
  }

  void give_up() {
    attempt_.reset();
    copy_.discard();
    pipeline_.abandon_fetch();
    pipeline_.pushes().clear();
  }

  void choose_minibatch() {
    if (const wire::RangeLease* run = runs_.lowest()) {
      attempt_ = Attempt{.run = run->id(), .step = run->first()};
    }
  }

  void fetch(Attempt& attempt) {
    attempt.under_way = true;
    if (needs_turn(attempt)) copy_.discard();
    MinibatchTask task{.number = schedule_.minibatch(attempt.step, 0),
                       .next = schedule_.minibatch(attempt.step + 1, /*slot=*/0),
                       .dense = copy_.weights()};
    task.pull.set_rule(wire::Pull::MINIMUM);  // With no minimum set: whichever version is current.
    pipeline_.fetch(std::move(task));
  }

  void train_and_push(const Attempt& attempt, Fetched& fetched) {
    // A version is a count of training steps. Each shard has its own, and may decline a fetch.
    if (!fetched.served) throw IoError("a server has no current version to give");
    if (!fetched.shard_versions.empty()) {  // The dense weights were pulled anew.
      copy_.set_pulled_weights(fetched.weights.dense, std::move(fetched.shard_versions));
    }
    // `train` uses the version only to report a loss that is not finite, so shard 0's will do.
    pipeline_.train(std::move(fetched.weights), copy_.versions().at(0),
                    [this, run = attempt.run](MinibatchGradient gradient) {
                      if (!attempt_ || attempt_->run != run) return;
                      pipeline_.push(gradient, attempt_->step, /*slot=*/0, copy_.versions());
                      attempt_->gradient = std::move(gradient);
                    });
  }

  void handle_push_answers(Attempt& attempt) {
    const bool rejected =
        std::ranges::any_of(pipeline_.pushes().answers(), [](const Message& answer) {
          return answer.header.pushed().result() == wire::Pushed::STALE;
        });
    pipeline_.pushes().clear();
    bool master_waits = leases_.hold() || leases_.has_turn();
    if (rejected) {
      reject(attempt);
      master_waits |= needs_turn(attempt);
    } else {
      copy_.apply_own_gradient(attempt.gradient);
      wire::RangeLease& run = *runs_.find(attempt.run);
      run.set_first(run.first() + 1);
      master_waits |= run.first() == run.end();
      attempt_.reset();
    }
    if (master_waits) context_.send_status();
  }

  void reject(Attempt& attempt) {
    attempt.under_way = false;
    attempt.gradient = {};
    copy_.discard();
    if (++attempt.rejections <= options_.max_minibatch_retry_num) return;
    throw JobFailure(
        {.code = "too_stale",
         .message = fmt::format("minibatch {} was rejected as stale {}", with_commas(attempt.step),
                                counted(attempt.rejections, "time")),
         .hint = "raise `train.max_staleness` or `train.max_minibatch_retry_num`, "
                 "or use fewer workers"});
  }

  RunnerContext context_;
  MinibatchPipeline& pipeline_;  // Fetches a minibatch and its weights, computes, and pushes.
  const TrainOptions& options_;
  const Schedule& schedule_;  // Which minibatch of the data each step trains on.

  wire::AsyncLeases leases_;
  RunQueue runs_;
  LocalCopy copy_;  // This worker's copy of the dense weights, reused for some minibatches.
  std::optional<Attempt> attempt_;  // If set, `runs_` holds the lease `attempt_->run`.
};

}  // namespace

std::unique_ptr<AssignmentRunner> make_async_runner(const RunnerContext& context) {
  return std::make_unique<AsyncRunner>(context);
}

}  // namespace edl
