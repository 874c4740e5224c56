// A parameter server: it holds one shard of the weights, answers workers' pulls and applies the
// gradients that they push. The same class runs as a shard's replica, a standby copy.
// `replica_state_` is set in a replica, and `feed_`, the stream of changes to the replica, in a
// server that has one. `changes_` are the pushes and snapshot requests that the replica has yet to
// confirm. `master_` is the newest known master, and a restarted master has a higher id.
#include "core/server/server.h"

#include <algorithm>

#include <fmt/core.h>

namespace edl {
namespace {

constexpr Seconds pause_worth_logging{0.005};
/// If a host's servers and replicas take more than this share of its memory, replicas that the job
/// did not ask for are dropped. Workers, snapshots and replicas' queued changes need memory too.
constexpr double roomy_memory_share = 0.5;

}  // namespace

void Server::handle_start() {
  if (launch().self().kind() == wire::REPLICA) replica_state_ = ReplicaState();
  auto loaded = std::make_shared<std::unique_ptr<Shard>>();
  outbox().run(
      LongWork::Lane::foreground,
      [this, loaded] { *loaded = std::make_unique<Shard>(runtime(), launch(), shard_map()); },
      [this, loaded] { serve(std::move(*loaded)); });
}

void Server::serve(std::unique_ptr<Shard> shard) {
  shard_ = std::move(shard);
  accumulator_ = plan().job.train.is_async() ? make_async_accumulator(*shard_, runtime())
                                             : make_sync_accumulator(*shard_, runtime());
  pulls_ = std::make_unique<PullHandler>(
      *shard_, *accumulator_, plan().model.layout(),
      [this](const Message& pull, Message answer) { answer_worker(pull, std::move(answer)); });
  // `clock` is the profiler's, and is null unless the job is profiled.
  if (runtime().clock != nullptr) apply_timer_.emplace(launch(), outbox(), runtime().clock);
  if (!replica_state_) {
    runtime().log.info(fmt::format("holding shard {} of {} at version {}", launch().self().index(),
                                   launch().shards(), shard_->version()));
  }
  update_replication_role();
  send_status();
}

void Server::handle_tick() {
  if (!shard_) return;
  if (replica_state_) {
    confirm_forwarded_entries(*replica_state_);
    return;
  }
  accumulator_->apply_postponed_step();
  after_steps();
  if (feed_) feed_->tick();
  advance_replication();
  if (apply_timer_) apply_timer_->report();
}

void Server::update_peers(const std::vector<NodeId>& departed) {
  master_ = std::max(master_, nodes(wire::MASTER).at(0));
  if (!shard_) return;
  for (const NodeId worker : departed) {
    pulls_->forget(worker);
    push_parts_.forget(worker);
    if (apply_timer_) apply_timer_->forget(worker);
  }
  update_replication_role();
}

void Server::fill_in(wire::Heartbeat& heartbeat) const {
  if (shard_ && runtime().machine_bytes > 0 && count_on_this_host(wire::REPLICA) > 0) {
    const int64_t copies = count_on_this_host(wire::SERVER) + count_on_this_host(wire::REPLICA);
    heartbeat.set_is_crowded(static_cast<double>(copies * shard_->bytes()) >
                             roomy_memory_share * static_cast<double>(runtime().machine_bytes));
  }
  if (!feed_) return;
  const auto replica = static_cast<uint64_t>(feed_->replica());
  // The heartbeat calls a replica "filled" once it has a complete copy of the shard.
  if (replica_can_take_over_) heartbeat.set_filled_replica(replica);
  // Wait twice the timeout before reporting the replica as lost. If this server is the one that is
  // cut off, the supervisor then declares this server lost first.
  if (feed_->silence().exceeds(2 * Seconds(plan().job.cluster.worker_timeout_seconds))) {
    heartbeat.set_lost_replica(replica);
  }
}

void Server::handle_message(Message message) {
  if (replica_state_) {
    take_as_replica(*replica_state_, std::move(message));
    return;
  }
  if (message.header.has_probe()) take_probe(message);
  if (!shard_) return;
  if (message.header.has_pull()) {
    pulls_->take(std::move(message));
  } else if (message.header.has_push_part()) {
    // A piece of a gradient, sent ahead of its push.
    push_parts_.take(message, shard_->range(), runtime().allocator);
  } else if (message.header.has_push()) {
    if (push_parts_.complete(message)) take_push(std::move(message));
  } else if (message.header.has_take_snapshot()) {
    take_snapshot_order(std::move(message));
  } else if (message.header.has_forwarded() && feed_ && message.sender() == feed_->replica()) {
    feed_->take_acknowledgement(message.header.forwarded());
  }
  advance_replication();
}

void Server::take_push(Message message) {
  const wire::Push& push = message.header.push();
  // A slot is a minibatch's index within its step.
  const auto is_same = [&](const Change& change) {
    const wire::Envelope& other = change.request.header;
    return other.has_push() && other.push().step() == push.step() &&
           other.push().slot() == push.slot();
  };
  // `received_end_` is one past the highest step pushed here. A new master is told its value,
  // and plans its next evaluation or checkpoint no earlier. So a push is refused if an earlier
  // master assigned its step to the worker: it could raise `received_end_` afterwards.
  const bool is_outdated = NodeId{push.master()} < master_;
  if (accumulator_->has(push.step(), push.slot())) {
    apply_push(std::move(message));  // A repeat changes nothing, so the replica need not see it.
  } else if (is_outdated || std::ranges::any_of(changes_, is_same)) {
    answer_retry_later(message);
  } else {
    received_end_ = std::max(received_end_, push.step() + 1);
    replicate_then_apply(std::move(message));
  }
}

void Server::take_snapshot_order(Message message) {
  const auto is_order = [](const Change& change) {
    return change.request.header.has_take_snapshot();
  };
  if (!snapshots_.is_new(message.header.take_snapshot(), *shard_)) {
    snapshots_.serve(message);  // Answers with the snapshot that is already held.
  } else if (std::ranges::none_of(changes_, is_order)) {
    replicate_then_apply(std::move(message));
  }
}

void Server::apply(Message request) {
  if (request.header.has_push()) {
    apply_push(std::move(request));
    return;
  }
  snapshots_.take(request.header.take_snapshot(), *shard_, /*is_replica=*/false);
  snapshots_.serve(request);
}

GradientAccumulator::PushResult Server::offer_to_accumulator(const wire::Push& push,
                                                             std::vector<Blob> frames) {
  std::optional<Gradient> gradient =
      take_gradient(push, std::move(frames), plan().model.layout(), shard_->range());
  return gradient ? accumulator_->offer(push, std::move(*gradient))
                  : GradientAccumulator::PushResult::invalid;
}

void Server::apply_push(Message message) {
  if (apply_timer_) apply_timer_->push_arrived(message.sender());
  const GradientAccumulator::PushResult result =
      offer_to_accumulator(message.header.push(), std::move(message.frames));
  if (apply_timer_ && shard_->version() != version_seen_) apply_timer_->stepped();
  Message reply;
  switch (result) {
    case GradientAccumulator::PushResult::accepted:
      reply.header.mutable_pushed()->set_result(wire::Pushed::ACCEPTED);
      break;
    case GradientAccumulator::PushResult::repeated:
      reply.header.mutable_pushed()->set_result(wire::Pushed::REPEATED);
      break;
    case GradientAccumulator::PushResult::stale:
      reply.header.mutable_pushed()->set_result(wire::Pushed::STALE);
      break;
    case GradientAccumulator::PushResult::later:
      reply.header.mutable_retry_later();
      break;
    case GradientAccumulator::PushResult::invalid:
      runtime().log.warning("ignored a push that does not fit this job");
      return;
  }
  answer_worker(message, std::move(reply));
  after_steps();
}

void Server::answer_worker(const Message& request, Message answer) {
  if (apply_timer_) apply_timer_->stamp(request.sender(), answer);  // Adds profiling times.
  outbox().answer(request, std::move(answer));
}

void Server::answer_retry_later(const Message& request) {
  Message later;
  later.header.mutable_retry_later();
  answer_worker(request, std::move(later));
}

void Server::log_pause() {
  const Instant now = outbox().now;
  if (!stepped_at_) {
    runtime().log.debug("applied its first step");
  } else if (now - *stepped_at_ >= pause_worth_logging) {
    runtime().log.debug(fmt::format("waited {:.3f} s for version {}", (now - *stepped_at_).count(),
                                    shard_->version()));
  }
  stepped_at_ = now;
}

void Server::after_steps() {
  if (std::exchange(version_seen_, shard_->version()) != shard_->version()) log_pause();
  pulls_->answer_held_pulls();
  if (wake_at_ && accumulator_->first_unapplied_step() >= *wake_at_) {
    wake_at_.reset();
    send_status();
  }
}

/// A probe is the master's request for this shard's status: now, and again once the steps below
/// `wake_at` are applied. Its `snapshot_released` names a snapshot that no master needs any more.
void Server::take_probe(const Message& message) {
  const wire::Probe& probe = message.header.probe();
  if (message.sender() < master_) return;
  master_ = message.sender();
  // Every shard has applied the steps below `position`. A version is a count of applied steps.
  all_shards_version_ = std::max(all_shards_version_, probe.position());
  // The replica holds the snapshot too, but can be told only once the stream to it has begun.
  if (snapshots_.release(probe.snapshot_released()) && feed_ && feed_->has_begun()) {
    Message release;
    release.header.mutable_forward()->set_snapshot_released(probe.snapshot_released());
    feed_->append(std::move(release));
  }
  if (accumulator_ && probe.wake_at() > accumulator_->first_unapplied_step())
    wake_at_ = probe.wake_at();
  send_status();
}

/// The number of servers, or of replicas, on this host.
int64_t Server::count_on_this_host(wire::Kind kind) const {
  return std::ranges::count(peers(kind), launch().self().host(), &wire::Peer::host);
}

int64_t Server::memory_limit() const {
  constexpr int64_t megabyte = 1'000'000;
  const std::optional<int64_t> megabytes = plan().job.cluster.server_memory_mb;
  if (megabytes) return *megabytes * megabyte;
  // Replicas count only if the job asks for them. Otherwise they are dropped when memory is short.
  const int64_t replicas = plan().job.cluster.replicas ? count_on_this_host(wire::REPLICA) : 0;
  return runtime().machine_bytes /
         std::max<int64_t>(1, count_on_this_host(wire::SERVER) + replicas);
}

void Server::send_status() {
  if (master_ == NodeId{} || replica_state_) return;
  Message message;
  wire::ShardStatus& status = *message.header.mutable_shard_status();
  status.set_serial(++status_serial_);
  if (shard_) {
    status.set_ready(true);
    status.set_version(shard_->version());
    status.set_position(accumulator_->first_unapplied_step());
    *status.mutable_totals() = shard_->totals();
    // A step's relative loss is its loss divided by roughly that of all-zero outputs.
    const DivergenceDetector& detector = shard_->divergence();
    if (detector.least_relative_loss) status.set_least_relative_loss(*detector.least_relative_loss);
    status.set_high_loss_steps(detector.high_loss_steps);
    const auto assign = [](auto* field, const std::vector<int64_t>& counts) {
      field->Assign(counts.begin(), counts.end());
    };
    assign(status.mutable_table_rows(), shard_->tables().row_counts());
    // Waiting ids have not yet occurred often enough to get a row.
    assign(status.mutable_table_waiting(), shard_->tables().row_counts(RowKind::waiting));
    assign(status.mutable_table_expired(), shard_->tables().expired_counts());
    status.set_bytes(shard_->bytes());
    status.set_memory_limit(memory_limit());
    status.set_reach(received_end_);  // No push was taken for this step or a later one.
    snapshots_.fill_in(status);
  }
  outbox().send(master_, std::move(message));
}

}  // namespace edl
