#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/protocol/message.h"

namespace edl {

/// Leases ranges of consecutive minibatches (*runs*) to workers, for async training, evaluation and
/// prediction. Invariant: a minibatch below `leased_end` is finished, or waiting to be leased
/// again, or in exactly one worker's run.
class LeaseTable {
 public:
  /// Forgets all runs, and starts lending at minibatch `first`.
  void open(int64_t first);

  /// The terms on which new runs are lent.
  struct Offer {
    int64_t limit = 0;  // The first minibatch that may not be lent.
    int64_t run_length = 1;
    bool taper = true;  // Shorter runs near the limit, so that all workers reach it together.
  };

  /// Takes back the runs of inactive workers, and gives each active worker up to two runs, so that
  /// a worker never waits for its next run.
  void lend(const std::vector<NodeId>& active_workers, const Offer& offer);

  /// Records that only `remaining` is left of one of the worker's runs. True when that finishes the
  /// run. A late or repeated report changes nothing: networks produce both, so neither is an error.
  bool record_progress(NodeId worker, const wire::RangeLease& remaining);

  /// The workers whose runs have changed since the last call.
  [[nodiscard]] std::set<NodeId> take_changed_workers() { return std::exchange(changed_, {}); }
  [[nodiscard]] std::vector<wire::RangeLease> runs_of(NodeId worker) const;
  [[nodiscard]] int64_t leased_end() const { return leased_end_; }

 private:
  std::optional<wire::RangeLease> next_run(const Offer& offer, int64_t workers);

  std::map<NodeId, std::vector<wire::RangeLease>> held_;
  std::map<int64_t, int64_t> waiting_;  // Runs taken back, as first minibatch -> end.
  std::set<NodeId> changed_;
  int64_t leased_end_ = 0;
  uint64_t last_id_ = 0;  // The id of the newest run.
};

/// The number of minibatches that take a tenth of a second, from 1 to `most`.
int64_t default_run_length(double minibatch_seconds, int64_t most);

}  // namespace edl
