// core/server: the parameter server. It holds one shard of the weights, answers workers' pulls and
// applies the gradients that they push, or runs as the shard's standby replica. It loads and saves
// its shard of each checkpoint, and includes no code of the master, the workers or the supervisor.
// A version counts the steps applied. A snapshot is the shard's state, held for a checkpoint.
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
  /// A gradient push or an order to take a snapshot, queued until the replica has confirmed it and
  /// all earlier changes have been applied.
  struct Change {
    Message request;
    ReplicaFeed::Place place = 0;  // Its position in the stream to the replica. 0 if not sent.
  };

  /// A replica's state, kept until the replica is promoted to be the shard's server.
  struct ReplicaState {
    std::optional<NodeId> server;
    ReplicaInbox inbox;
    bool will_apply = false;              // A call of `apply_entries` is scheduled.
    std::vector<Message> early_requests;  // Requests that came before news of the promotion.
  };

  void handle_start() override;
  void handle_tick() override;
  void handle_message(Message message) override;
  void update_peers(const std::vector<NodeId>& departed) override;
  void fill_in(wire::Heartbeat& heartbeat) const override;

  void serve(std::unique_ptr<Shard> shard);  // Starts work on a shard that has been loaded.
  void take_push(Message message);
  void take_snapshot_order(Message message);
  void take_probe(const Message& message);  // A probe is the master's request for a status.
  void apply(Message request);
  void apply_push(Message message);
  /// Decodes the gradient in `frames`, and hands it to the accumulator, which may refuse it.
  [[nodiscard]] GradientAccumulator::PushResult offer_to_accumulator(const wire::Push& push,
                                                                     std::vector<Blob> frames);
  void answer_worker(const Message& request, Message answer);
  void answer_retry_later(const Message& request);
  void after_steps();  // Answers the pulls, and sends the status, that waited for a step.
  void log_pause();    // Logs a long wait between two steps.
  void send_status();  // Tells the master the shard's version, its size and how a save has ended.
  /// The number of servers, or of replicas, on this host.
  [[nodiscard]] int64_t count_on_this_host(wire::Kind kind) const;
  [[nodiscard]] int64_t memory_limit() const;

  // Replication, defined in replication.cpp. A server streams entries to its replica: first the
  // shard's state ("filling"), and then each change. The replica confirms and applies them.
  void update_replication_role();
  void replicate_then_apply(Message request);
  void advance_replication();
  void begin_filling(ReplicaFeed& feed);
  void take_as_replica(ReplicaState& replica_state, Message message);
  void confirm_forwarded_entries(const ReplicaState& replica_state);
  void apply_entries(ReplicaState& replica_state);
  void promote(ReplicaState replica_state);

  std::unique_ptr<Shard> shard_;  // Null while loading, as are the next two members.
  std::unique_ptr<GradientAccumulator> accumulator_;
  std::unique_ptr<PullHandler> pulls_;

  PartAssembly push_parts_;  // Reassembles the gradients that workers push in several messages.
  std::optional<ApplyTimer> apply_timer_;  // Set when the job is profiled.
  SnapshotKeeper snapshots_{runtime(), launch(), outbox(), [this] { send_status(); }};

  NodeId master_{};                 // The newest known master. A restarted master has a higher id.
  std::optional<int64_t> wake_at_;  // The master wants a status once steps below this are applied.
  uint64_t status_serial_ = 0;      // Numbers the statuses sent.
  /// One past the highest step for which a push was taken. At first, the version at start-up.
  int64_t received_end_ = launch().version();
  /// Every shard has applied the steps below this.
  int64_t all_shards_version_ = launch().version();
  int64_t version_seen_ = launch().version();  // Compared with the shard's, to notice a new step.
  std::optional<Instant> stepped_at_;          // When that version last changed.

  std::optional<ReplicaState> replica_state_;  // Set while this is a replica.
  std::optional<ReplicaFeed> feed_;  // The stream to this server's replica, if it has one.
  std::deque<Change> changes_;
  int64_t replica_start_version_ = 0;  // The version that the replica began with.
  /// The id of the snapshot that this server held when the replica began, or 0. The replica has no
  /// copy of it, and so cannot take over while a checkpoint still needs it.
  uint64_t missed_snapshot_ = 0;
  bool replica_can_take_over_ = false;
};

}  // namespace edl
