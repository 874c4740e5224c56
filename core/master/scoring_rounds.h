#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "core/master/lease_table.h"
#include "core/master/score_collector.h"
#include "core/master/worker_pool.h"

namespace edl {

/// How many minibatches an evaluation or a prediction on `data` scores: all of them, unless the job
/// in `plan` sets a lower `evaluation.max_minibatches` or `predict.max_minibatches`.
int64_t minibatches_to_score(const Plan& plan, const PreparedData& data);

/// Spreads an evaluation or a prediction (a *round*) over the active workers. Even if a fault
/// repeats a minibatch, the round's `ScoreCollector` gets its scores once and in order.
class ScoringRounds {
 public:
  ScoringRounds(const Plan& plan, WorkerPool& worker_pool, Outbox& outbox)
      : plan_(plan), worker_pool_(worker_pool), outbox_(outbox) {}

  /// Scores the model as it is after `version` training steps. `then` gets the result later, from
  /// the event loop, unless the round is cancelled.
  void begin(int64_t version, const PreparedData& data, std::shared_ptr<ScoreCollector> collector,
             std::function<void(ScoringResult)> then);
  void cancel();

  void take(NodeId worker, wire::Scores scores);
  /// Passes the scores that are next in order to the collector, and leases out more minibatches.
  void advance();

  /// Adds the round's progress to `report`.
  void fill_in(wire::Report& report) const;

 private:
  struct Round {
    uint64_t number = 0;
    int64_t version = 0;
    std::shared_ptr<ScoreCollector> collector;
    std::function<void(ScoringResult)> then;
    int64_t collected = 0;  // The number of minibatches passed to the collector.
    std::map<int64_t, wire::MinibatchScores> arrived;  // Not yet collected, by minibatch number.
  };

  /// Leases ranges of minibatches to the workers.
  void lend(const Round& round);
  void collect_in_order(Round& round);

  const Plan& plan_;
  WorkerPool& worker_pool_;
  Outbox& outbox_;
  int64_t minibatches_ = 0;  // How many the round has.
  /// How many minibatches' scores may wait for earlier ones.
  int64_t most_buffered_minibatches_ = 0;
  LeaseTable leases_;  // Which worker computes which minibatches.
  std::optional<Round> round_;
  uint64_t rounds_ = 0;             // How many have begun.
  bool collector_working_ = false;  // A collector is taking scores, outside the event loop.
};

}  // namespace edl
