// Keeps a standby replica of a parameter server's shard. The server first fills the replica with
// the shard's state, and then forwards each change (a gradient push or a request for a snapshot) in
// order, so both copies hold the same bits. Only the supervisor's list of peers says which copy is
// the server. Once the replica has caught up, the server applies only changes that the replica has
// confirmed. A promoted replica confirms none, which fences out an old server that still runs.
// `feed_` is the server's stream to its replica, and has begun once the filling has started.
// `replica_state_` is set only in a replica.
#include <algorithm>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "core/server/server.h"

namespace edl {
namespace {

/// A replica queues requests from peers that learn of its promotion before it does. A worker has at
/// most a push and two pulls outstanding, and the master a status probe and a snapshot request.
constexpr size_t most_early_requests = (3 * max_workers) + 2;

std::optional<wire::Peer> peer_with_index(const std::vector<wire::Peer>& peers, int index) {
  const auto found = std::ranges::find(peers, index, &wire::Peer::index);
  return found == peers.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

void Server::update_replication_role() {
  const wire::Peer& self = launch().self();
  const std::optional<wire::Peer> server = peer_with_index(peers(wire::SERVER), self.index());
  if (!server) return;
  if (replica_state_ && server->node() != self.node()) {
    connect_to(*server);
    replica_state_->server = node_of(*server);
    confirm_forwarded_entries(*replica_state_);
    return;
  }
  if (std::optional<ReplicaState> replica_state = std::exchange(replica_state_, std::nullopt)) {
    promote(std::move(*replica_state));
  }

  const std::optional<wire::Peer> replica = peer_with_index(peers(wire::REPLICA), self.index());
  if (feed_ && (!replica || node_of(*replica) != feed_->replica())) {
    feed_.reset();
    replica_can_take_over_ = false;
    // `changes_` wait to be applied. Their `place` is their position in the feed, or 0 if unsent.
    for (Change& change : changes_) change.place = 0;
  }
  if (replica && !feed_) {
    feed_.emplace(runtime(), outbox(), node_of(*replica),
                  plan().job.cluster.shared_memory && replica->host() == self.host());
  }
  advance_replication();
}

void Server::replicate_then_apply(Message request) {
  ReplicaFeed::Place place = 0;
  if (feed_ && feed_->has_begun()) {
    Message change{.frames = request.frames};
    wire::Forward& forward = *change.header.mutable_forward();
    if (request.header.has_push()) {
      *forward.mutable_push() = request.header.push();
    } else {
      *forward.mutable_take_snapshot() = request.header.take_snapshot();
    }
    place = feed_->append(std::move(change));
  } else if (changes_.empty()) {
    apply(std::move(request));
    return;
  }
  changes_.push_back({.request = std::move(request), .place = place});
}

void Server::advance_replication() {
  // A snapshot copies embedding rows before they change, up to a cap. At the cap the server would
  // refuse a push that the replica accepts, so the changes wait instead.
  while (!changes_.empty() && !shard_->tables().snapshot_is_full()) {
    if (feed_ && !feed_->may_apply(changes_.front().place)) break;
    Message request = std::move(changes_.front().request);
    changes_.pop_front();
    apply(std::move(request));
  }
  if (!feed_ || replica_can_take_over_) return;
  if (!feed_->has_begun()) {
    // `heard` means that the replica has answered at least once.
    if (feed_->silence().heard() && changes_.empty() && accumulator_->is_between_steps()) {
      begin_filling(*feed_);
    }
    return;
  }
  // The replica began at version `replica_start_version_`. It cannot take over until every shard
  // has reached that version (`all_shards_version_` is the lowest), as workers may still pull an
  // older one. Nor can it take over while a checkpoint needs a snapshot that was taken before the
  // replica began. `missed_snapshot_` is the serial number of that snapshot, or 0 if none.
  const bool lacks_snapshot = missed_snapshot_ > 0 && snapshots_.held_serial() == missed_snapshot_;
  if (!feed_->has_caught_up() || all_shards_version_ < replica_start_version_ || lacks_snapshot)
    return;
  replica_can_take_over_ = true;
  runtime().log.info(fmt::format("its replica is filled at version {}", shard_->version()));
  send_heartbeat();
}

void Server::begin_filling(ReplicaFeed& feed) {
  replica_start_version_ = accumulator_->first_unapplied_step();
  missed_snapshot_ = snapshots_.held_serial();
  Message message;
  wire::ShardState& state = *message.header.mutable_forward()->mutable_state();
  std::shared_ptr<TableSnapshot> rows = shard_->export_state(state, message.frames);
  accumulator_->export_state(state);
  state.set_reach(received_end_);  // One past the highest step for which a push was taken.
  feed.begin(std::move(message), std::move(rows));
}

void Server::take_as_replica(ReplicaState& replica_state, Message message) {
  if (!message.header.has_forward()) {
    if (replica_state.early_requests.size() < most_early_requests) {
      replica_state.early_requests.push_back(std::move(message));
    }
    return;
  }
  if (message.sender() != replica_state.server) return;
  replica_state.inbox.add(std::move(message));
  confirm_forwarded_entries(replica_state);
  if (std::exchange(replica_state.will_apply, true)) return;
  // The forwarded entries are applied in a later turn of the event loop, so that the confirmation
  // is sent first, and the server and the replica apply a step at the same time.
  outbox().run(
      LongWork::Lane::foreground, [] {},
      [this] {
        if (replica_state_) apply_entries(*replica_state_);
      });
}

void Server::confirm_forwarded_entries(const ReplicaState& replica_state) {
  if (!replica_state.server) return;
  Message answer;
  answer.header.mutable_forwarded()->set_received(replica_state.inbox.received());
  outbox().send(*replica_state.server, std::move(answer));
}

void Server::apply_entries(ReplicaState& replica_state) {
  replica_state.will_apply = false;
  while (std::optional<Message> entry = replica_state.inbox.take()) {
    const wire::Forward& forward = entry->header.forward();
    if (forward.has_state()) {
      shard_->restore(forward.state(), entry->frames);
      accumulator_->restore(forward.state());
      received_end_ = forward.state().reach();
    } else if (forward.has_rows()) {
      shard_->add_rows(forward.rows(), entry->frames);
    } else if (forward.has_push()) {
      received_end_ = std::max(received_end_, forward.push().step() + 1);
      std::ignore = offer_to_accumulator(forward.push(), std::move(entry->frames));
    } else if (forward.has_take_snapshot()) {
      snapshots_.take(forward.take_snapshot(), *shard_, /*is_replica=*/true);
    } else {
      snapshots_.release(forward.snapshot_released());
    }
  }
  // Notes when the version last changed, so that after a promotion the server can log the pause
  // between this step and the next.
  if (std::exchange(version_seen_, shard_->version()) != shard_->version()) {
    stepped_at_ = outbox().now;
  }
}

void Server::promote(ReplicaState replica_state) {
  apply_entries(replica_state);
  runtime().log.info(fmt::format("took the place of server {} at version {}",
                                 launch().self().index(), shard_->version()));
  for (Message& request : replica_state.early_requests) handle_message(std::move(request));
}

}  // namespace edl
