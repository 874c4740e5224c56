#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/protocol/message.h"

namespace edl {

/// The runs that the master has leased to a worker. A run is the range [first, end) of minibatch
/// numbers, and the worker advances `first` as it goes.
class RunQueue {
 public:
  /// Replaces the runs. A run that is already held keeps its progress.
  void assign(const google::protobuf::RepeatedPtrField<wire::RunLease>& leases) {
    std::vector<wire::RunLease> runs;
    for (const wire::RunLease& lease : leases) {
      const wire::RunLease* known = find(lease.id());
      if (lease.first() >= 0) runs.push_back(known != nullptr ? *known : lease);
    }
    runs_ = std::move(runs);
  }

  void clear() { runs_.clear(); }

  /// What is left of each run, finished runs included.
  [[nodiscard]] const std::vector<wire::RunLease>& remaining() const { return runs_; }

  [[nodiscard]] wire::RunLease* find(uint64_t id) {
    const auto run = std::ranges::find(runs_, id, &wire::RunLease::id);
    return run == runs_.end() ? nullptr : &*run;
  }

  /// The unfinished run whose next minibatch has the lowest number, or null.
  [[nodiscard]] wire::RunLease* lowest() {
    wire::RunLease* lowest = nullptr;
    for (wire::RunLease& run : runs_) {
      if (run.first() >= run.end()) continue;
      if (lowest == nullptr || run.first() < lowest->first()) lowest = &run;
    }
    return lowest;
  }

 private:
  std::vector<wire::RunLease> runs_;
};

}  // namespace edl
