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
/// which is a push of gradients, or an order to take or release a checkpoint's snapshot. Each
/// message of the stream is a wire::Forward, which the replica acknowledges with a wire::Forwarded.
///
/// While the replica receives the initial snapshot, the server applies changes ahead of it, at a
/// pace that lets the replica catch up. From then on the server applies a change only once the
/// replica has it, so nothing that a worker or the master has seen is lost with the server.
class ReplicaFeed {
 public:
  /// Where a change ends in the stream of changes, in bytes. Each change counts one byte more than
  /// its payload, so no two have the same place.
  using Place = int64_t;

  /// With `shares_memory`, payloads are copied to shared memory, where the replica reads them.
  ReplicaFeed(const RuntimeContext& runtime, Outbox& outbox, NodeId replica, bool shares_memory)
      : runtime_(runtime), outbox_(outbox), replica_(replica), shares_memory_(shares_memory) {}

  [[nodiscard]] NodeId replica() const { return replica_; }
  /// The time since the replica's last acknowledgement.
  [[nodiscard]] const SilenceTimer& silence() const { return silence_; }

  [[nodiscard]] bool has_begun() const { return last_number_ > 0; }
  /// Sends the initial snapshot: `state`, a wire::Forward that holds a wire::ShardState, and then
  /// `rows`, the embedding rows as of the same moment.
  void begin(Message state, std::shared_ptr<TableSnapshot> rows);
  /// Queues `change`, a wire::Forward, for the replica. Requires `has_begun()`.
  Place append(Message change);

  void take_acknowledgement(const wire::Forwarded& answer);
  /// Call at each timer event. Advances `silence()`, and resends overdue unconfirmed messages.
  void tick();

  [[nodiscard]] bool may_apply(Place change) const;
  /// Whether the replica has all that the server has applied, and always will.
  [[nodiscard]] bool has_caught_up() const { return waits_from_ && confirmed_ >= *waits_from_; }

 private:
  struct Entry {
    Message message;
    Place place = 0;  // 0 for a message of the initial snapshot.
  };

  /// The furthest place that the server may apply while the replica is still catching up.
  [[nodiscard]] Place allowance() const;
  void send_more();
  [[nodiscard]] std::optional<Message> next_rows();
  void send(Entry entry);

  RuntimeContext runtime_;
  Outbox& outbox_;
  NodeId replica_;
  bool shares_memory_;
  SilenceTimer silence_;

  std::shared_ptr<TableSnapshot> snapshot_rows_;  // Null once all rows are sent.
  /// The set of rows being sent. Each embedding table has two: its rows, and the counts of the ids
  /// that are still too rare to have a row.
  size_t next_row_set_ = 0;
  std::deque<Entry> unsent_;     // The changes that wait for room in `in_flight_`.
  std::deque<Entry> in_flight_;  // Numbered up to `last_number_`, without gaps.
  uint64_t last_number_ = 0;
  int64_t in_flight_bytes_ = 0;
  Retry retry_;  // When to send `in_flight_` again.

  Place appended_ = 0;
  Place confirmed_ = 0;
  int64_t confirmed_bytes_ = 0;      // All that the replica has confirmed, with the snapshot.
  std::optional<Place> waits_from_;  // Changes past this place wait for the replica to confirm.
};

}  // namespace edl
