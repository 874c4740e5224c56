#include <algorithm>

#include "core/worker/assignment_runner.h"

namespace edl {
namespace {

/// A worker's loop in sync training. A *slot* is a minibatch's place in its step. The master
/// gives the worker a *lease*: a range of steps, a first slot `lane` and a stride `lanes`. In each
/// of those steps, the worker computes and pushes the gradients of slots `lane`, `lane + lanes`,
/// and so on. A lease's `distribution` is an id that changes whenever the slots are assigned anew.
class SyncRunner final : public AssignmentRunner {
 public:
  explicit SyncRunner(const RunnerContext& context)
      : pipeline_(context.pipeline), schedule_(pipeline_.assigned_segment().schedule()) {}

  void assign(const wire::Assignment& assignment) override {
    const wire::StepLease& lease = assignment.steps();
    if (lease.lane() >= std::min(lease.lanes(), schedule_.max_minibatches_per_step())) return;
    if (lease.distribution() != lease_.distribution()) {
      // The new lease may begin before the step whose weights this worker is waiting for.
      leave();
      at_ = {.step = lease.first(), .slot = lease.lane()};
    }
    lease_ = lease;
  }

  void leave() override {
    lease_.Clear();
    weights_.reset();
    pipeline_.abandon_fetch();
    pipeline_.pushes().clear();
  }

  void advance() override {
    // The next minibatch waits until every shard has the last gradient, which may need resending.
    if (!pipeline_.pushes().is_pending()) {
      if (std::optional<Fetched> fetched = pipeline_.take_fetched()) use(std::move(*fetched));
    }
    if (!pipeline_.working() && !pipeline_.fetching()) fetch_next();
  }

 private:
  struct Slot {
    int64_t step = 0;
    int64_t slot = 0;
  };

  [[nodiscard]] Slot after(Slot place) const {
    place.slot += lease_.lanes();
    if (place.slot < schedule_.slots_in(place.step)) return place;
    return {.step = place.step + 1, .slot = lease_.lane()};
  }

  void move_to(Slot place) {
    if (place.step != at_.step) weights_.reset();
    at_ = place;
  }

  void fetch_next() {
    while (at_.step < lease_.end() && at_.slot >= schedule_.slots_in(at_.step)) move_to(after(at_));
    if (at_.step >= lease_.end()) return;

    Slot next = after(at_);
    next.slot = std::min(next.slot, schedule_.slots_in(next.step) - 1);
    // `next` is the minibatch to read ahead. The dense weights are pulled if `weights_` is empty.
    MinibatchTask task{.number = schedule_.minibatch(at_.step, at_.slot),
                       .next = schedule_.minibatch(next.step, next.slot),
                       .dense = weights_};
    task.pull.set_rule(wire::Pull::STEP);  // Exactly this version, waiting for it if need be.
    task.pull.set_version(at_.step);
    task.pull.set_slot(at_.slot);
    pipeline_.fetch(std::move(task));
  }

  void use(Fetched fetched) {
    if (!fetched.served) {
      // A shard is already past this step, so skip ahead. Shards are at most one version apart, so
      // every step below `highest_version - 1` is complete.
      move_to({.step = std::max(at_.step + 1, fetched.highest_version - 1), .slot = lease_.lane()});
      return;
    }
    const Slot place = at_;
    weights_ = fetched.weights.dense;
    move_to(after(at_));
    if (fetched.has_gradient_already) return;  // Every shard has this slot's gradient.

    pipeline_.train(
        std::move(fetched.weights), place.step,
        [this, place, distribution = lease_.distribution()](const MinibatchGradient& gradient) {
          pipeline_.push(gradient, place.step, place.slot, /*versions=*/{});
          // If the slots were reassigned meanwhile, this slot may be another worker's. The push is
          // then sent once but not repeated: a shard whose buffer is full would refuse it until an
          // earlier slot arrives, and that slot may now be this worker's.
          if (distribution != lease_.distribution()) pipeline_.pushes().clear();
        });
  }

  MinibatchPipeline& pipeline_;
  const Schedule& schedule_;
  wire::StepLease lease_;
  Slot at_;                      // The next slot to compute.
  std::optional<Blob> weights_;  // The dense weights of `at_.step`, if an earlier slot pulled them.
};

}  // namespace

std::unique_ptr<AssignmentRunner> make_sync_runner(const RunnerContext& context) {
  return std::make_unique<SyncRunner>(context);
}

}  // namespace edl
