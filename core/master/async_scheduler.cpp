#include <algorithm>

#include "core/master/lease_table.h"
#include "core/master/scheduler.h"

namespace edl {
namespace {

constexpr int64_t longest_async_run = 1024;  // In minibatches.

/// Leases runs of consecutive minibatches to the workers in asynchronous training. A minibatch
/// whose gradient is repeatedly rejected as stale gets a *turn*: the other workers pause until it
/// has been applied.
class AsyncScheduler final : public Scheduler {
 public:
  AsyncScheduler(const Plan& plan, WorkerPool& worker_pool)
      : worker_pool_(worker_pool), minibatches_per_task_(plan.job.train.minibatches_per_task) {}

  /// Starts anew at `version`, the number of steps applied. Each step is one minibatch.
  void open(int64_t version, const Schedule& /*schedule*/) override {
    leases_.open(version);
    stuck_.clear();
    turn_.reset();
  }

  bool take_status(NodeId worker, const wire::WorkerStatus& status) override {
    bool needs_new_leases = turn_.has_value() || status.has_stuck();
    // `remaining` is what is left of one of the worker's runs.
    for (const wire::RangeLease& remaining : status.remaining()) {
      needs_new_leases |= leases_.record_progress(worker, remaining);
    }
    if (status.has_stuck()) {
      stuck_[worker] = status.stuck();
    } else {
      stuck_.erase(worker);
    }
    return needs_new_leases;
  }

  int64_t assign_work(const View& view) override {
    const std::vector<NodeId>& active_workers = worker_pool_.active_workers();
    // Training pauses at the version `view.boundary`, such as for a checkpoint or an evaluation.
    // `taper` shortens the runs near it.
    leases_.lend(active_workers,
                 {.limit = view.boundary,
                  .run_length = minibatches_per_task_.value_or(default_run_length(
                      worker_pool_.quickest_minibatch_time().count(), longest_async_run)),
                  .taper = !minibatches_per_task_});
    std::set<NodeId> changed = leases_.take_changed_workers();
    if (choose_turn() || (turn_ && !turn_->granted))
      changed.insert(active_workers.begin(), active_workers.end());
    for (const NodeId worker : changed) send(worker);

    if (turn_ && !turn_->granted && others_are_still(turn_->worker)) {
      turn_->granted = true;
      send(turn_->worker);
    }
    return view.boundary;
  }

  /// One past the highest minibatch that has been leased.
  [[nodiscard]] int64_t leased_end() const override { return leases_.leased_end(); }

 private:
  struct Turn {
    NodeId worker;
    int64_t minibatch = 0;
    bool granted = false;  // Set once all other workers are idle.
  };

  /// True when a turn has begun or ended.
  bool choose_turn() {
    const std::vector<NodeId>& active_workers = worker_pool_.active_workers();
    std::erase_if(stuck_, [&](const auto& entry) {
      return std::ranges::find(active_workers, entry.first) == active_workers.end();
    });
    if (turn_) {
      const auto entry = stuck_.find(turn_->worker);
      if (entry != stuck_.end() && entry->second == turn_->minibatch) return false;
    } else if (stuck_.empty()) {
      return false;
    }
    turn_.reset();
    const auto lowest = std::ranges::min_element(stuck_, {}, &decltype(stuck_)::value_type::second);
    if (lowest != stuck_.end()) turn_ = Turn{.worker = lowest->first, .minibatch = lowest->second};
    return true;
  }

  [[nodiscard]] bool others_are_still(NodeId prioritised) const {
    return std::ranges::all_of(worker_pool_.active_workers(), [&](NodeId worker) {
      const wire::WorkerStatus* status = worker_pool_.current_status(worker);
      return worker == prioritised || (status != nullptr && status->idle());
    });
  }

  void send(NodeId worker) {
    wire::Assignment assignment;
    wire::AsyncLeases& leases = *assignment.mutable_training();
    for (wire::RangeLease& run : leases_.runs_of(worker)) *leases.add_runs() = std::move(run);
    leases.set_hold(turn_.has_value());  // During a turn, workers begin no new minibatch.
    if (turn_ && turn_->worker == worker && turn_->granted) leases.set_turn(turn_->minibatch);
    worker_pool_.assign(worker, std::move(assignment));
  }

  WorkerPool& worker_pool_;
  std::optional<int64_t> minibatches_per_task_;  // The length of a run, if the job sets it.
  LeaseTable leases_;
  std::map<NodeId, int64_t> stuck_;  // Each worker's minibatch that keeps being rejected as stale.
  std::optional<Turn> turn_;
};

}  // namespace

std::unique_ptr<Scheduler> make_async_scheduler(const Plan& plan, WorkerPool& worker_pool) {
  return std::make_unique<AsyncScheduler>(plan, worker_pool);
}

}  // namespace edl
