// Leases *runs*, ranges of consecutive minibatches, to workers. The runs of a worker that is no
// longer active go to `waiting_`, and are leased again before any new run. `changed_` has the
// workers whose runs have changed since the master last collected that set. An `Offer` gives the
// length of new runs and their `limit`, the first minibatch that may not be leased.
#include "core/master/lease_table.h"

#include <algorithm>

#include "core/base/shape.h"

namespace edl {
namespace {

constexpr size_t runs_per_worker = 2;

}  // namespace

// Forgets all runs, and starts leasing at minibatch `first`.
void LeaseTable::open(int64_t first) {
  held_.clear();
  waiting_.clear();
  changed_.clear();
  leased_end_ = first;
}

void LeaseTable::lend(const std::vector<NodeId>& active_workers, const Offer& offer) {
  const std::set<NodeId> members(active_workers.begin(), active_workers.end());
  std::erase_if(held_, [&](const auto& entry) {
    const auto& [worker, runs] = entry;
    if (members.contains(worker)) return false;
    for (const wire::RangeLease& run : runs) waiting_[run.first()] = run.end();
    changed_.insert(worker);
    return true;
  });

  for (size_t round = 1; round <= runs_per_worker; ++round) {
    for (const NodeId worker : active_workers) {
      std::vector<wire::RangeLease>& runs = held_[worker];
      if (runs.size() >= round) continue;
      std::optional<wire::RangeLease> run = next_run(offer, std::ssize(active_workers));
      if (!run) return;
      runs.push_back(std::move(*run));
      changed_.insert(worker);
    }
  }
}

std::optional<wire::RangeLease> LeaseTable::next_run(const Offer& offer, int64_t workers) {
  wire::RangeLease run;
  if (!waiting_.empty()) {
    const auto lowest = waiting_.extract(waiting_.begin());
    run.set_first(lowest.key());
    run.set_end(lowest.mapped());
  } else if (const int64_t left = offer.limit - leased_end_; left > 0) {
    // With `taper`, runs shorten near the limit, so that all workers reach it together.
    const int64_t share = ceil_div(left, workers * static_cast<int64_t>(runs_per_worker));
    run.set_first(leased_end_);
    leased_end_ += std::min(offer.run_length, offer.taper ? share : left);
    run.set_end(leased_end_);
  } else {
    return std::nullopt;
  }
  run.set_id(++last_id_);
  return run;
}

// Records a worker's progress through a run. True when that finishes the run.
bool LeaseTable::record_progress(NodeId worker, const wire::RangeLease& remaining) {
  const auto holder = held_.find(worker);
  if (holder == held_.end()) return false;
  std::vector<wire::RangeLease>& runs = holder->second;
  const auto run = std::ranges::find(runs, remaining.id(), &wire::RangeLease::id);
  if (run == runs.end()) return false;
  run->set_first(std::max(run->first(), remaining.first()));
  if (run->first() < run->end()) return false;
  runs.erase(run);
  changed_.insert(worker);
  return true;
}

std::vector<wire::RangeLease> LeaseTable::runs_of(NodeId worker) const {
  const auto holder = held_.find(worker);
  return holder == held_.end() ? std::vector<wire::RangeLease>() : holder->second;
}

// The number of minibatches that take `run_seconds`, clamped to [1, most].
int64_t default_run_length(double minibatch_seconds, int64_t most) {
  constexpr double run_seconds = 0.1;
  if (minibatch_seconds <= 0) return 1;
  return static_cast<int64_t>(
      std::clamp(run_seconds / minibatch_seconds, 1.0, static_cast<double>(most)));
}

}  // namespace edl
