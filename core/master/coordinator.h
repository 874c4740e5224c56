#pragma once

#include <functional>
#include <memory>

#include "core/events/event_log.h"
#include "core/job/segment_feed.h"
#include "core/master/report_serials.h"
#include "core/master/scoring_rounds.h"
#include "core/master/shard_monitor.h"
#include "core/master/worker_pool.h"

namespace edl {

/// The master's logic for one kind of job: training, or evaluation and prediction.
class Coordinator {
 public:
  virtual ~Coordinator() = default;

  /// Moves the job on as far as it can go now. Called whenever a parameter server reports its
  /// status, the supervisor sends an update, or the set of active workers changes.
  virtual void advance() = 0;
  virtual void tick() {}

  virtual void take_status(NodeId /*worker*/, const wire::WorkerStatus& /*status*/) {}
  /// Receives a parameter server's dense weights and optimizer state, for a checkpoint.
  virtual void receive_snapshot(const Message& /*snapshot*/) {}
  virtual void stop() {}
  /// Called after a fault has rolled the run back to a checkpoint. Training may then save its first
  /// checkpoints ahead of the default schedule, in case the fault recurs.
  virtual void checkpoint_sooner() {}

  /// Adds the job's progress to the master's report to the supervisor, the process that starts and
  /// watches the others.
  virtual void fill_in(wire::Report& report) const = 0;
};

struct CoordinatorContext {
  RuntimeContext runtime;
  const wire::Launch& launch;
  const ShardMap& shard_map;
  Outbox& outbox;
  WorkerPool& worker_pool;
  ShardMonitor& shards;    // Tracks the parameter servers. Each holds one shard of the weights.
  ScoringRounds& scoring;  // Spreads an evaluation or a prediction over the workers.
  EventLog& event_log;
  ReportSerials& reports;            // Knows which of the master's reports the supervisor has got.
  FeedFactory make_feed;             // Makes the watcher that imports data files as they appear.
  std::function<void()> report_now;  // Sends the supervisor a report before the next tick.
};

std::unique_ptr<Coordinator> make_training_coordinator(const CoordinatorContext& context);
std::unique_ptr<Coordinator> make_scoring_coordinator(const CoordinatorContext& context);

}  // namespace edl
