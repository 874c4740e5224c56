#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "core/base/error.h"
#include "core/protocol/message.h"
#include "core/runtime/time.h"

namespace edl {

/// Limits and delays the restarts of each process while the job makes no progress.
class RestartBudget {
 public:
  /// What refills the budget.
  enum class Refill : uint8_t {
    /// Any step counts, even one that is replayed after a rollback. For faults that undo no steps.
    any_progress,
    /// Only passing the furthest point so far counts. For faults that roll back to a checkpoint,
    /// which could recur at the same step for ever.
    further_progress,
  };

  RestartBudget(int64_t max_restarts, Refill refill)
      : max_restarts_(max_restarts), refill_(refill) {}

  /// Refills the budget if the master's report shows progress.
  void observe(const wire::Report& report) {
    if (report.phase() == wire::Report::STARTING) return;
    is_waiting_ = report.phase() == wire::Report::WAITING;
    // The first unapplied step, and the minibatches evaluated or predicted in the current pass.
    const std::pair reached(report.position(), report.scored_minibatches());
    const bool is_further = reached > progress_mark_;
    if (is_further || refill_ == Refill::any_progress) progress_mark_ = reached;
    if (!is_further) return;
    for (auto& [process_key, counts] : death_counts_) counts.deaths = 0;
    first_fault_.reset();
  }

  /// How long to wait before replacing the process, or nothing when the job should give up.
  [[nodiscard]] std::optional<Seconds> spend(const wire::Peer& peer, Seconds lifetime,
                                             const Diagnostic& fault) {
    if (!first_fault_) first_fault_ = fault;
    DeathCounts& counts = death_counts_[{peer.kind(), peer.index()}];
    // A job that is waiting for new data files can make no progress, so a process that ran for long
    // gets its restarts back instead. The loss of all hosts is charged to the peer `SUPERVISOR`,
    // with an endless `lifetime`, and must still use up the budget.
    if (is_waiting_ && lifetime >= long_life && peer.kind() != wire::SUPERVISOR) counts.deaths = 0;
    if (++counts.deaths > max_restarts_) return std::nullopt;
    counts.short_lives = lifetime < short_life ? counts.short_lives + 1 : 0;
    const int64_t excess = std::max<int64_t>(0, counts.short_lives - free_short_lives);
    return std::min(longest_delay, static_cast<double>(excess) * delay_per_short_life);
  }

  /// The first fault since the last progress. Later faults may be mere consequences.
  [[nodiscard]] const std::optional<Diagnostic>& first_fault() const { return first_fault_; }

 private:
  static constexpr Seconds short_life{0.5};
  static constexpr Seconds long_life{60};
  static constexpr int64_t free_short_lives = 3;
  static constexpr Seconds delay_per_short_life{0.05};
  static constexpr Seconds longest_delay{5};

  struct DeathCounts {
    int64_t deaths = 0;       // Since the last progress.
    int64_t short_lives = 0;  // Consecutive deaths within `short_life` of the start.
  };

  int64_t max_restarts_;
  Refill refill_;
  bool is_waiting_ = false;                    // Whether the job is waiting for new data files.
  std::pair<int64_t, int64_t> progress_mark_;  // The (step, minibatches scored) to get past.
  std::map<std::pair<wire::Kind, int>, DeathCounts> death_counts_;  // By kind and index.
  std::optional<Diagnostic> first_fault_;
};

}  // namespace edl
