#include <algorithm>

#include "core/master/scheduler.h"

namespace edl {
namespace {

/// Leases whole steps ahead of time, so that the master takes no part in a step. Each of n workers
/// gets a *lane*: every n-th slot, where a slot is a minibatch's place in its step. When the active
/// workers change, the lanes are distributed again from the lowest unfinished step.
class SyncScheduler final : public Scheduler {
 public:
  SyncScheduler(const Plan& plan, WorkerPool& worker_pool)
      : worker_pool_(worker_pool), minibatches_per_task_(plan.job.train.minibatches_per_task) {}

  /// Starts anew: the model has had its first `version` steps, and no later step is leased.
  void open(int64_t version, const Schedule& schedule) override {
    max_slots_ = schedule.max_minibatches_per_step();
    lanes_.clear();
    lease_.set_end(version);
  }

  /// `view.position` is the lowest unfinished step. No lease may pass `view.boundary`, where
  /// training next pauses, as for a checkpoint. `view.lookahead` is about half a second of steps.
  /// Returns the position at which to call this again.
  int64_t assign_work(const View& view) override {
    bool changed = choose_lanes(view.position);
    if (lanes_.empty()) return view.boundary;

    // How many steps to lease ahead. The job may set how many minibatches a worker gets at once.
    const int64_t window = minibatches_per_task_
                               ? ceil_div(*minibatches_per_task_ * std::ssize(lanes_), max_slots_)
                               : view.lookahead;
    if (lease_.end() < view.boundary && lease_.end() - view.position <= window / 2) {
      lease_.set_end(std::min(view.boundary, view.position + window));
      changed = true;
    }
    if (changed) send();
    return lease_.end() < view.boundary ? lease_.end() - (window / 2) : view.boundary;
  }

  [[nodiscard]] int64_t leased_end() const override { return lease_.end(); }

 private:
  /// Returns whether the lanes' workers have changed.
  bool choose_lanes(int64_t position) {
    const std::vector<NodeId> active_workers = worker_pool_.active_workers_across_hosts();
    std::vector<NodeId> lanes(
        active_workers.begin(),
        active_workers.begin() + std::min(std::ssize(active_workers), max_slots_));
    if (lanes == lanes_) return false;
    for (const NodeId worker : lanes_) {
      if (std::ranges::find(lanes, worker) == lanes.end()) worker_pool_.assign(worker, {});
    }
    lanes_ = std::move(lanes);
    lease_.set_distribution(lease_.distribution() + 1);  // Counts the redistributions.
    lease_.set_first(position);
    lease_.set_lanes(std::ssize(lanes_));
    return true;
  }

  void send() {
    // Workers on one host divide its CPU cores.
    const std::vector<wire::CoreShare> shares = worker_pool_.core_shares(lanes_, max_slots_);
    for (int64_t lane = 0; lane < std::ssize(lanes_); ++lane) {
      wire::Assignment assignment;
      *assignment.mutable_steps() = lease_;
      assignment.mutable_steps()->set_lane(lane);
      *assignment.mutable_cores() = shares[lane];
      worker_pool_.assign(lanes_[lane], std::move(assignment));
    }
  }

  WorkerPool& worker_pool_;
  int64_t max_slots_ = 1;
  std::optional<int64_t> minibatches_per_task_;
  std::vector<NodeId> lanes_;  // The worker of each lane. Other active workers are spares.
  wire::StepLease lease_;      // The steps [first, end), which all the lanes share.
};

}  // namespace

std::unique_ptr<Scheduler> make_sync_scheduler(const Plan& plan, WorkerPool& worker_pool) {
  return std::make_unique<SyncScheduler>(plan, worker_pool);
}

}  // namespace edl
