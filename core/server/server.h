// core/server: the role that holds one shard of the weights and applies gradients to it, as the
// shard's server or as its replica. It loads and saves its part of checkpoints, and includes no
// other role.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "core/runtime/supervised_role.h"
#include "core/server/apply_timer.h"
#include "core/server/gradient_accumulator.h"
#include "core/server/part_assembly.h"
#include "core/server/pull_handler.h"
#include "core/server/replica_feed.h"
#include "core/server/replica_inbox.h"
#include "core/server/shard.h"
#include "core/server/snapshot_keeper.h"

namespace edl {

class Server final : public SupervisedRole {
 public:
  using SupervisedRole::SupervisedRole;

 private:
  /// A push or a TakeSnapshot that waits for the replica, or behind one that does.
  struct Change {
    Message request;
    ReplicaFeed::Place place = 0;
  };

  /// What a replica needs until it is promoted.
  struct Following {
    std::optional<NodeId> server;
    ReplicaInbox inbox;
    bool will_apply = false;
    std::vector<Message> early_requests;  // From peers that learnt of the promotion first.
  };

  void handle_start() override;
  void handle_tick() override;
  void handle_message(Message message) override;
  void update_peers(const std::vector<NodeId>& departed) override;
  void fill_in(wire::Heartbeat& heartbeat) const override;

  void serve(std::unique_ptr<Shard> shard);
  void take_push(Message message);
  void take_snapshot_order(Message message);
  void take_probe(const Message& message);
  void apply(Message request);
  void apply_push(Message message);
  [[nodiscard]] GradientAccumulator::PushResult offer(const wire::Push& push,
                                                      std::vector<Blob> frames);
  void answer_worker(const Message& request, Message answer);
  void put_off(const Message& request);
  void after_steps();
  void log_pause();
  void send_status();
  [[nodiscard]] int64_t copies_nearby(wire::Kind kind) const;
  [[nodiscard]] int64_t memory_limit() const;

  // In replication.cpp: the server's side, and then the replica's.
  void update_copies();
  void submit(Message request);
  void advance_replication();
  void begin_filling(ReplicaFeed& feed);
  void take_as_replica(Following& following, Message message);
  void confirm_entries(const Following& following);
  void apply_entries(Following& following);
  void promote(Following following);

  std::unique_ptr<Shard> shard_;  // Null while loading, as are the next two members.
  std::unique_ptr<GradientAccumulator> accumulator_;
  std::unique_ptr<PullHandler> pulls_;

  PartAssembly parts_;
  std::optional<ApplyTimer> timer_;
  SnapshotKeeper snapshots_{runtime(), launch(), outbox(), [this] { send_status(); }};

  NodeId master_{};                 // The newest master heard of. Later ones have higher numbers.
  std::optional<int64_t> wake_at_;  // The master wants a status once steps below this are applied.
  uint64_t status_serial_ = 0;
  int64_t reach_ = launch().version();    // No push for this step or a later one has been taken.
  int64_t settled_ = launch().version();  // Every shard has applied the steps below this.
  int64_t version_seen_ = launch().version();
  std::optional<Instant> stepped_at_;

  std::optional<Following> following_;  // Set while this is a replica.
  std::optional<ReplicaFeed> feed_;     // Set while this is a server that has a replica.
  std::deque<Change> changes_;
  int64_t filled_at_ = 0;         // The version that the replica began with.
  uint64_t missed_snapshot_ = 0;  // The checkpoint's snapshot that the replica began without.
  bool is_protected_ = false;     // The replica could take this server's place.
};

}  // namespace edl
