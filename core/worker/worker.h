// core/worker: the process role that reads minibatches and runs the model on them. It writes no
// file in the run's folder, and includes no header of another role, such as the master or a server.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/runtime/supervised_role.h"
#include "core/worker/assignment_runner.h"
#include "core/worker/minibatch_pipeline.h"

namespace edl {

/// Does what the master assigns. It holds nothing that cannot be computed again.
class Worker final : public SupervisedRole {
 public:
  /// `launch` is the message that started this process. `factories` open the datasets and build
  /// the neural network.
  Worker(wire::Launch launch, const RuntimeContext& runtime, EngineFactories factories);

 private:
  void handle_start() override;
  void handle_tick() override;
  void handle_message(Message message) override;
  /// Called when the list of the job's processes arrives or changes.
  void update_peers(const std::vector<NodeId>& departed) override;
  void fill_in(wire::Heartbeat& heartbeat) const override;

  void follow_master(NodeId master);
  void take_assignment(const wire::Assignment& assignment);
  /// Goes on with the assignment, unless `pipeline_` is busy reading data or running the model.
  void advance();
  void tell_master(Message message);
  void send_status();

  EngineFactories factories_;
  MinibatchPipeline pipeline_;
  std::map<wire::Assignment::WorkCase, std::unique_ptr<AssignmentRunner>> runners_;
  AssignmentRunner* runner_ = nullptr;  // The one for the present assignment's kind of work.

  std::optional<NodeId> master_;
  uint64_t revision_ = 0;         // The number of the newest assignment taken.
  uint64_t status_serial_ = 0;    // Numbers status messages, so the master can drop stale ones.
  bool has_new_servers_ = false;  // Whether `pipeline_` has yet to get the latest server list.
  bool has_reported_ready_ = false;
};

}  // namespace edl
