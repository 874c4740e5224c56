// core/server: the role that holds one shard of the weights and applies gradients to it. It loads
// and saves its part of checkpoints, and includes no other role.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/runtime/supervised_role.h"
#include "core/server/apply_timer.h"
#include "core/server/gradient_accumulator.h"
#include "core/server/part_assembly.h"
#include "core/server/pull_handler.h"
#include "core/server/shard.h"

namespace edl {

class Server final : public SupervisedRole {
 public:
  using SupervisedRole::SupervisedRole;

 private:
  void handle_start() override;
  void handle_tick() override;
  void handle_message(Message message) override;
  void update_peers(const std::vector<NodeId>& departed) override;

  void serve(std::unique_ptr<Shard> shard);
  void take_push(Message message);
  void take_probe(const Message& message);
  void take_snapshot(const Message& message);
  void answer_worker(const Message& request, Message answer);
  void after_steps();
  void log_pause();
  void send_status();
  [[nodiscard]] int64_t memory_limit() const;

  std::unique_ptr<Shard> shard_;  // Null while loading, as are the next two members.
  std::unique_ptr<GradientAccumulator> accumulator_;
  std::unique_ptr<PullHandler> pulls_;

  PartAssembly parts_;
  std::optional<ApplyTimer> timer_;

  std::optional<NodeId> master_;
  std::optional<int64_t> wake_at_;  // The master wants a status once steps below this are applied.
  wire::ShardStatus status_;
  int64_t version_seen_ = launch().version();
  std::optional<Instant> stepped_at_;

  uint64_t snapshot_serial_ = 0;
  std::optional<Message> snapshot_;  // Kept until the master confirms it.
};

}  // namespace edl
