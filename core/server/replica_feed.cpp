// A parameter server's stream to its replica: a snapshot of the shard, and then each *change*, such
// as a push of gradients. A Place is a change's end offset in the stream of changes, in bytes, and
// is 0 for the snapshot's messages. While the replica catches up, the server may apply changes
// ahead of it, up to `allowance()`. Once `waits_from_` is set, the changes past that place are
// applied only after the replica has confirmed them.
#include "core/server/replica_feed.h"

#include <algorithm>

namespace edl {
namespace {

/// This many messages may be unconfirmed whatever their size, so that large ones are pipelined too.
constexpr size_t least_in_flight = 4;
constexpr int64_t row_batches_in_flight = 8;
/// The bytes that must reach a replica that is catching up, per byte of changes applied meanwhile.
/// Training thus slows down evenly and never stops, and the backlog stays a fraction of the shard.
constexpr int64_t arrived_per_applied_byte = 4;
/// The bytes of changes that a server may apply before the replica has confirmed any, as a multiple
/// of `replica_in_flight_bytes`, the limit on unconfirmed bytes in flight.
constexpr int64_t head_start_factor = 8;

}  // namespace

// The snapshot is `state`, which holds all but the embedding rows, and then `rows`.
void ReplicaFeed::begin(Message state, std::shared_ptr<TableSnapshot> rows) {
  snapshot_rows_ = std::move(rows);
  send({.message = std::move(state)});
  send_more();
}

ReplicaFeed::Place ReplicaFeed::append(Message change) {
  appended_ += 1 + change.payload_bytes();
  // Shared memory is never returned to the OS, so the backlog of catching up goes on the heap.
  if (!waits_from_) {
    for (Blob& frame : change.frames) frame = HeapAllocator().copy_of(frame.as<std::byte>());
  }
  unsent_.push_back({.message = std::move(change), .place = appended_});
  send_more();
  return appended_;
}

bool ReplicaFeed::may_apply(Place change) const {
  return change <= std::max(confirmed_, waits_from_.value_or(allowance()));
}

ReplicaFeed::Place ReplicaFeed::allowance() const {
  return (head_start_factor * runtime_.sizes.replica_in_flight_bytes) +
         (confirmed_bytes_ / arrived_per_applied_byte);
}

// `answer.received()` is the number of the last message that the replica has, without gaps. A
// message's number is its `header.request()`.
void ReplicaFeed::take_acknowledgement(const wire::Forwarded& answer) {
  silence_.reset();  // The time since the replica's last acknowledgement.
  if (in_flight_.empty() || in_flight_.front().message.header.request() > answer.received()) return;
  while (!in_flight_.empty() && in_flight_.front().message.header.request() <= answer.received()) {
    const int64_t bytes = in_flight_.front().message.payload_bytes();
    in_flight_bytes_ -= bytes;
    confirmed_bytes_ += bytes;
    confirmed_ = in_flight_.front().place;
    in_flight_.pop_front();
  }
  retry_.start(outbox_.now, in_flight_bytes_);
  send_more();
  const bool snapshot_arrived =
      !snapshot_rows_ && (in_flight_.empty() || in_flight_.front().place > 0);
  const bool nearly_caught_up = unsent_.empty() || confirmed_ >= allowance();
  if (!waits_from_ && snapshot_arrived && nearly_caught_up) waits_from_ = appended_;
}

void ReplicaFeed::tick() {
  silence_.tick();
  if (in_flight_.empty() || !retry_.expired(outbox_.now)) return;
  for (const Entry& entry : in_flight_) outbox_.send(replica_, entry.message);
}

void ReplicaFeed::send_more() {
  while (in_flight_.size() < least_in_flight ||
         in_flight_bytes_ < runtime_.sizes.replica_in_flight_bytes) {
    if (std::optional<Message> rows = next_rows()) {
      send({.message = std::move(*rows)});
      continue;
    }
    if (unsent_.empty()) return;
    Entry change = std::move(unsent_.front());
    unsent_.pop_front();
    if (shares_memory_) {  // The replica is on this host, and reads the frames in shared memory.
      for (Blob& frame : change.message.frames) {
        frame = runtime_.allocator.copy_of(frame.as<std::byte>());
      }
    }
    send(std::move(change));
  }
}

std::optional<Message> ReplicaFeed::next_rows() {
  const int64_t bytes =
      std::max<int64_t>(1, runtime_.sizes.replica_in_flight_bytes / row_batches_in_flight);
  // `next_row_set_` counts through two sets of rows per embedding table: the ordinary rows, and the
  // occurrence counts of the *waiting* ids, which have not yet occurred often enough to get a row.
  for (; snapshot_rows_ && next_row_set_ < snapshot_rows_->table_count() * row_kinds.size();
       ++next_row_set_) {
    const size_t table = next_row_set_ / row_kinds.size();
    const RowKind kind = row_kinds[next_row_set_ % row_kinds.size()];
    const RowBatch batch = snapshot_rows_->take(table, bytes, kind);
    if (batch.ids.empty()) continue;

    Allocator& allocator = runtime_.allocator;
    Message message{.frames = {allocator.copy_of(std::span(batch.ids)),
                               allocator.copy_of(std::span(batch.versions)),
                               allocator.copy_of(std::span(batch.weights))}};
    for (const std::vector<float>& variable : batch.state_variables) {
      message.frames.push_back(allocator.copy_of(std::span(variable)));
    }
    wire::ShardRows& rows = *message.header.mutable_forward()->mutable_rows();
    rows.set_table(static_cast<uint32_t>(table));
    rows.set_waiting(kind == RowKind::waiting);
    return message;
  }
  snapshot_rows_.reset();
  return std::nullopt;
}

void ReplicaFeed::send(Entry entry) {
  entry.message.header.set_request(++last_number_);
  in_flight_bytes_ += entry.message.payload_bytes();
  if (in_flight_.empty()) retry_.start(outbox_.now, in_flight_bytes_);
  outbox_.send(replica_, entry.message);
  in_flight_.push_back(std::move(entry));
}

}  // namespace edl
