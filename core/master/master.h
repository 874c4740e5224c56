// core/master: the process that leases work to the workers and decides when to evaluate, save and
// stop. It writes checkpoints, events and predictions through a FileSystem, and includes no header
// of the servers or the workers.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/master/coordinator.h"
#include "core/runtime/supervised_role.h"

namespace edl {

class Master final : public SupervisedRole {
 public:
  /// `make_feed` makes the watcher that imports new data files under the job key `data.follow`.
  Master(wire::Launch launch, const RuntimeContext& runtime,
         FeedFactory make_feed = make_folder_feed);

 private:
  void handle_start() override;
  void handle_tick() override;
  void handle_message(Message message) override;
  void update_peers(const std::vector<NodeId>& departed) override;

  /// Lets `coordinator_` and `scoring_` act on the latest state.
  void advance();
  /// Warns once if a worker's first minibatch takes very long.
  void watch_first_minibatch();
  /// Sends the job's progress to the supervisor, the process that launched the job.
  void send_report();

  FeedFactory make_feed_;
  WorkerPool worker_pool_;
  ShardMonitor shards_;    // Polls the parameter servers.
  ScoringRounds scoring_;  // Spreads evaluations and predictions over the workers.
  EventLog event_log_;
  std::unique_ptr<Coordinator> coordinator_;  // Drives a training, evaluation or prediction job.
  /// Numbers the reports, and knows which have reached the supervisor.
  ReportSerials report_serials_;
  bool warned_of_first_minibatch_ = false;
};

}  // namespace edl
