#include "core/server/server.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/checkpoint/save.h"

namespace edl {
namespace {

constexpr Seconds pause_worth_logging{0.005};

}  // namespace

void Server::handle_start() {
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
  if (runtime().clock != nullptr) timer_.emplace(launch(), outbox(), runtime().clock);
  runtime().log.info(fmt::format("holding shard {} of {} at version {}", launch().self().index(),
                                 launch().shards(), shard_->version()));
  send_status();
}

void Server::handle_tick() {
  if (!shard_) return;
  accumulator_->resume();
  after_steps();
  if (timer_) timer_->report();
}

void Server::update_peers(const std::vector<NodeId>& departed) {
  if (!pulls_) return;
  for (const NodeId worker : departed) {
    pulls_->forget(worker);
    parts_.forget(worker);
    if (timer_) timer_->forget(worker);
  }
}

void Server::handle_message(Message message) {
  if (message.header.has_probe()) take_probe(message);
  if (!shard_) return;
  if (message.header.has_pull()) {
    pulls_->take(std::move(message));
  } else if (message.header.has_push_part()) {
    parts_.take(message, shard_->range(), runtime().allocator);
  } else if (message.header.has_push()) {
    if (parts_.complete(message)) take_push(std::move(message));
  } else if (message.header.has_take_snapshot()) {
    take_snapshot(message);
  }
}

void Server::take_push(Message message) {
  if (timer_) timer_->push_arrived(message.sender());
  std::optional<Gradient> gradient = take_gradient(message, plan().model.layout(), shard_->range());
  const GradientAccumulator::PushResult result =
      gradient ? accumulator_->offer(message.header.push(), std::move(*gradient))
               : GradientAccumulator::PushResult::invalid;
  if (timer_ && shard_->version() != version_seen_) timer_->stepped();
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
  if (timer_) timer_->stamp(request.sender(), answer);
  outbox().answer(request, std::move(answer));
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
  pulls_->release();
  if (wake_at_ && accumulator_->position() >= *wake_at_) {
    wake_at_.reset();
    send_status();
  }
}

void Server::take_probe(const Message& message) {
  const wire::Probe& probe = message.header.probe();
  master_ = message.sender();
  if (probe.snapshot_received() >= snapshot_serial_) snapshot_.reset();
  if (accumulator_ && probe.wake_at() > accumulator_->position()) wake_at_ = probe.wake_at();
  send_status();
}

int64_t Server::memory_limit() const {
  constexpr int64_t megabyte = 1'000'000;
  const std::optional<int64_t> megabytes = plan().job.cluster.server_memory_mb;
  if (megabytes) return *megabytes * megabyte;
  return runtime().machine_bytes / std::max<int64_t>(1, std::ranges::count(servers_nearby(), true));
}

void Server::send_status() {
  if (!master_) return;
  status_.set_serial(status_.serial() + 1);
  if (shard_) {
    status_.set_ready(true);
    status_.set_version(shard_->version());
    status_.set_position(accumulator_->position());
    *status_.mutable_totals() = shard_->totals();
    const DivergenceDetector& detector = shard_->divergence();
    if (detector.least_relative_loss)
      status_.set_least_relative_loss(*detector.least_relative_loss);
    status_.set_high_loss_steps(detector.high_loss_steps);
    const auto assign = [](auto* field, const std::vector<int64_t>& counts) {
      field->Assign(counts.begin(), counts.end());
    };
    assign(status_.mutable_table_rows(), shard_->tables().row_counts());
    assign(status_.mutable_table_waiting(), shard_->tables().row_counts(RowKind::waiting));
    assign(status_.mutable_table_expired(), shard_->tables().expired_counts());
    status_.set_bytes(shard_->bytes());
    status_.set_memory_limit(memory_limit());
  }
  Message message;
  *message.header.mutable_shard_status() = status_;
  outbox().send(*master_, std::move(message));
}

void Server::take_snapshot(const Message& message) {
  const wire::TakeSnapshot& order = message.header.take_snapshot();
  const bool is_new = order.serial() > snapshot_serial_ && order.version() == shard_->version() &&
                      status_.snapshot_saved() == snapshot_serial_;
  if (is_new) {
    snapshot_serial_ = order.serial();
    Message& snapshot = snapshot_.emplace();
    snapshot.header.mutable_snapshot()->set_serial(order.serial());
    auto saved = std::make_shared<wire::ShardStatus>();
    SaveContext context{.checkpoints = plan().checkpoints_folder(),
                        .version = order.version(),
                        .previous_digest = order.previous_digest(),
                        .shards = launch().shards(),
                        .keep = order.keep()};
    if (order.has_best_version()) context.best_version = order.best_version();
    outbox().run(
        LongWork::Lane::background,
        [this, saved, context, staging = order.staging(), tables = shard_->snapshot(snapshot)] {
          try {
            saved->set_receipt(
                save_tables(runtime().files, staging, launch().self().index(), *tables, context));
          } catch (const IoError& error) {
            saved->set_save_error(error.what());
          }
        },
        [this, saved] {
          status_.set_snapshot_saved(snapshot_serial_);
          status_.set_receipt(saved->receipt());
          status_.set_save_error(saved->save_error());
          send_status();
        });
  }
  if (snapshot_ && order.serial() == snapshot_serial_) outbox().answer(message, *snapshot_);
}

}  // namespace edl
