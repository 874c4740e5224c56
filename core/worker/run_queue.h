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
  /// Replaces the runs. One already held keeps its progress. An invalid one (`first` < 0) is
  /// dropped.
  void assign(const google::protobuf::RepeatedPtrField<wire::RangeLease>& leases) {
    std::vector<wire::RangeLease> runs;
    for (const wire::RangeLease& lease : leases) {
      const wire::RangeLease* known = find(lease.id());
      if (lease.first() >= 0) runs.push_back(known != nullptr ? *known : lease);
    }
    runs_ = std::move(runs);
  }

  void clear() { runs_.clear(); }

  /// What is left of each run, finished runs included.
  [[nodiscard]] const std::vector<wire::RangeLease>& remaining() const { return runs_; }

  [[nodiscard]] wire::RangeLease* find(uint64_t id) {
    const auto run = std::ranges::find(runs_, id, &wire::RangeLease::id);
    return run == runs_.end() ? nullptr : &*run;
  }

  /// The unfinished run whose next minibatch has the lowest number, or null.
  [[nodiscard]] wire::RangeLease* lowest() {
    wire::RangeLease* lowest = nullptr;
    for (wire::RangeLease& run : runs_) {
      if (run.first() >= run.end()) continue;
      if (lowest == nullptr || run.first() < lowest->first()) lowest = &run;
    }
    return lowest;
  }

 private:
  std::vector<wire::RangeLease> runs_;
};

}  // namespace edl
