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

  /// Takes every decision that is due. Called whenever the servers or the active workers change.
  virtual void advance() = 0;
  virtual void tick() {}

  virtual void take_status(NodeId /*worker*/, const wire::WorkerStatus& /*status*/) {}
  virtual void take_snapshot(const Message& /*snapshot*/) {}
  virtual void stop() {}
  /// Called after a fault has rolled the run back, so that training checkpoints sooner.
  virtual void expect_faults() {}

  virtual void fill_in(wire::Report& report) const = 0;
};

struct CoordinatorContext {
  RoleContext runtime;
  const wire::Launch& launch;
  const ShardMap& map;
  Outbox& outbox;
  WorkerPool& worker_pool;
  ShardMonitor& shards;
  ScoringRounds& scoring;
  EventLog& event_log;
  ReportSerials& reports;
  FeedFactory make_feed;
  std::function<void()> report_now;  // Sends the supervisor a report before the next tick.
};

std::unique_ptr<Coordinator> make_training_coordinator(const CoordinatorContext& context);
std::unique_ptr<Coordinator> make_scoring_coordinator(const CoordinatorContext& context);

}  // namespace edl
