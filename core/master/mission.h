#pragma once

#include <functional>
#include <memory>

#include "core/events/journal.h"
#include "core/master/roster.h"
#include "core/master/scoring.h"
#include "core/master/shard_watch.h"

namespace edl {

/// What the master has been started for: to train, or to evaluate or predict.
class Mission {
 public:
  virtual ~Mission() = default;

  /// Takes every decision that is due. Called whenever the servers or the crew have news.
  virtual void advance() = 0;
  virtual void tick() {}

  virtual void hear(NodeId /*worker*/, const wire::WorkerStatus& /*status*/) {}
  virtual void take_snapshot(const Message& /*snapshot*/) {}
  virtual void stop() {}
  virtual void expect_faults() {}

  virtual void describe(wire::Report& report) const = 0;
};

struct MissionContext {
  Surroundings around;
  const wire::Launch& launch;
  const ShardMap& map;
  Outbox& outbox;
  Roster& roster;
  ShardWatch& shards;
  ScoringRounds& scoring;
  Journal& journal;
  std::function<void()> report_now;
};

std::unique_ptr<Mission> make_training_mission(const MissionContext& context);
std::unique_ptr<Mission> make_scoring_mission(const MissionContext& context);

void describe_metrics(const MetricValues& metrics, wire::Report& report);

}  // namespace edl
