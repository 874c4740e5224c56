#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "core/runtime/silence_timer.h"
#include "core/runtime/supervised_role.h"
#include "core/table/table_snapshot.h"

namespace edl {

/// A server's end of the stream to its replica: a snapshot of the shard, and then each change,
/// which is a push, or an order to take or release a checkpoint's snapshot.
///
/// While the replica is being filled, the server applies changes ahead of it, at a pace that lets
/// the replica catch up. From then on the server applies a change only once the replica has it, so
/// nothing that a worker or the master has seen is lost with the server.
class ReplicaFeed {
 public:
  /// Where a change ends in the stream of changes, in bytes. Each change has a place of its own.
  using Place = int64_t;

  /// With `shares_memory`, frames are copied to where the replica can read them in place.
  ReplicaFeed(const RoleContext& runtime, Outbox& outbox, NodeId replica, bool shares_memory)
      : runtime_(runtime), outbox_(outbox), replica_(replica), shares_memory_(shares_memory) {}

  [[nodiscard]] NodeId replica() const { return replica_; }
  [[nodiscard]] const SilenceTimer& silence() const { return silence_; }

  [[nodiscard]] bool has_begun() const { return last_number_ > 0; }
  /// Sends `state`, a Forward of a ShardState, and then the rows of the same moment.
  void begin(Message state, std::shared_ptr<TableSnapshot> rows);
  /// `change` is a Forward. Requires `has_begun()`.
  Place append(Message change);

  void take(const wire::Forwarded& answer);
  void tick();

  [[nodiscard]] bool may_apply(Place change) const;
  /// Whether the replica has all that the server has applied, and always will.
  [[nodiscard]] bool has_caught_up() const { return waits_from_ && confirmed_ >= *waits_from_; }

 private:
  struct Entry {
    Message message;
    Place place = 0;  // 0 for a part of the snapshot.
  };

  /// How far the server may run ahead of a replica that is being filled.
  [[nodiscard]] Place allowance() const;
  void send_more();
  [[nodiscard]] std::optional<Message> next_rows();
  void send(Entry entry);

  RoleContext runtime_;
  Outbox& outbox_;
  NodeId replica_;
  bool shares_memory_;
  SilenceTimer silence_;

  std::shared_ptr<TableSnapshot> rows_;  // Null once all are sent.
  size_t next_store_ = 0;                // Counts through each table's rows and waiting ids.
  std::deque<Entry> unsent_;             // The changes that wait for room in `in_flight_`.
  std::deque<Entry> in_flight_;          // Numbered up to `last_number_`, without gaps.
  uint64_t last_number_ = 0;
  int64_t in_flight_bytes_ = 0;
  Retry retry_;

  Place appended_ = 0;
  Place confirmed_ = 0;
  int64_t confirmed_bytes_ = 0;      // Includes the snapshot's bytes.
  std::optional<Place> waits_from_;  // No later change is applied ahead of the replica.
};

}  // namespace edl
