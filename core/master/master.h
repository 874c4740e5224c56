// core/master: the role that leases work and decides when to evaluate, save and stop. It writes
// checkpoints, events and predictions through a FileSystem, and includes no other role.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/master/coordinator.h"
#include "core/runtime/supervised_role.h"

namespace edl {

class Master final : public SupervisedRole {
 public:
  Master(wire::Launch launch, const RoleContext& runtime, FeedFactory make_feed = make_folder_feed);

 private:
  void handle_start() override;
  void handle_tick() override;
  void handle_message(Message message) override;
  void update_peers(const std::vector<NodeId>& departed) override;

  void advance();
  void watch_first_minibatch();
  void send_report();

  FeedFactory make_feed_;
  WorkerPool worker_pool_;
  ShardMonitor shards_;
  ScoringRounds scoring_;
  EventLog event_log_;
  std::unique_ptr<Coordinator> coordinator_;
  ReportSerials reports_;
  bool warned_of_first_minibatch_ = false;
};

}  // namespace edl
