// The master's side of saving a checkpoint. It asks each shard's server for a snapshot: the server
// sends its dense weights, and writes its embedding tables to files that it describes in a
// *receipt*. The master then commits the checkpoint. `serial_` numbers the attempts. Reports to the
// supervisor (the launching process) carry the state from which a replacement master would go on.
// `last_` describes the last checkpoint saved. An attempt's `sources` tell, for each shard, which
// server was asked for its snapshot and which one answered.
#include "core/master/checkpointer.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/finite.h"
#include "core/base/text.h"
#include "core/checkpoint/receipt.h"
#include "core/checkpoint/state_text.h"
#include "core/runtime/divergence.h"
#include "core/runtime/failure.h"

namespace edl {
namespace {

// The interval between checkpoints, as a multiple of the time that a save takes. Saving then costs
// under 2%, even if training pauses for the whole save.
constexpr double training_per_saving = 60;
constexpr Seconds shortest_interval{5};
/// Bounds the training that a fault can cost, however slow the disk is.
constexpr Seconds longest_interval{600};
/// Faults come in bursts, and a job that rolls back more often than it saves makes no progress.
constexpr Seconds first_interval_after_rollback{0.5};

constexpr int attempts_before_giving_up = 3;
constexpr Seconds pause_after_failure{1};

/// A finite gradient can still overflow a weight, and such weights must not displace a good
/// checkpoint.
void refuse_overflowed(const Plan& plan, const CommitRequest& request) {
  const auto finite_weights = [](const Blob& piece) { return all_finite(piece.as<float>()); };
  const auto finite_rows = [](const std::string& text) { return receipt_from_text(text).finite; };
  if (!std::ranges::all_of(request.dense.weights, finite_weights) ||
      !std::ranges::all_of(request.table_receipts, finite_rows)) {
    throw JobFailure({.code = "not_finite",
                      .message = fmt::format("the weights are not finite at version {}",
                                             with_commas(request.state.version)),
                      .hint = divergence_hint(plan, request.state.version)});
  }
}

}  // namespace

Checkpointer::Checkpointer(const CoordinatorContext& context, std::function<void()> ended)
    : context_(context),
      on_attempt_ended_(std::move(ended)),
      provenance_(context.runtime.plan.provenance()),
      least_interval_(shortest_interval) {
  set_timer(Seconds::zero());
}

// Makes the first checkpoints come sooner, after a fault has rolled the run back.
void Checkpointer::expect_faults() {
  const bool is_self_paced = due_at_ && !context_.runtime.plan.job.checkpoint.every_seconds;
  if (!is_self_paced || serial_ > 0) return;
  due_at_ = std::min(*due_at_, context_.outbox.now + first_interval_after_rollback);
  least_interval_ = 2 * first_interval_after_rollback;
}

// Schedules the next checkpoint. `cost` is how long the last one took.
void Checkpointer::set_timer(Seconds cost) {
  const CheckpointOptions& options = context_.runtime.plan.job.checkpoint;
  due_at_.reset();
  if (options.every_seconds) {
    due_at_ = context_.outbox.now + Seconds(*options.every_seconds);
  } else if (!options.every_steps) {
    due_at_ = context_.outbox.now +
              std::clamp(training_per_saving * cost, least_interval_, longest_interval);
    least_interval_ = std::min(2 * least_interval_, shortest_interval);
  }
}

bool Checkpointer::due() const { return idle() && due_at_ && context_.outbox.now >= *due_at_; }

// `succeeded` is about the last attempt: after a failure, the next one waits until it is due.
bool Checkpointer::can_begin() const { return idle() && (succeeded() || due()); }

bool Checkpointer::awaits_snapshots() const {
  return attempt_ && std::ranges::any_of(attempt_->sources,
                                         [](const Source& source) { return !source.answered; });
}

// Goes on from an earlier master's report. `saves.under_way` is the training state that it was
// saving. The report leaves out that state's segments (the sets of data files that training has
// begun) and gives only their count, so they are restored from `segments`.
void Checkpointer::take_over(const wire::MasterState::Saves& saves,
                             std::span<const Segment> segments) {
  serial_ = saves.serial();
  due_at_ = saves.has_due_at() ? std::optional(Instant(saves.due_at())) : std::nullopt;
  failures_ = saves.failures();
  last_ = {saves.last_version(), saves.last_digest(), saves.previous_digest()};
  if (!saves.has_under_way()) return;
  TrainingState state = state_from_text(saves.under_way());
  segments = segments.first(std::min<size_t>(segments.size(), saves.segments()));
  state.segments.assign(segments.begin(), segments.end());
  open_attempt(state).request.may_already_be_committed = true;
}

// Writes this object's part of a report, which a replacement master passes to `take_over`.
void Checkpointer::fill_in(wire::MasterState::Saves& saves) const {
  saves.set_serial(serial_);
  if (due_at_) saves.set_due_at(due_at_->count());
  saves.set_failures(failures_);
  saves.set_last_version(last_.version);
  saves.set_last_digest(last_.digest);
  saves.set_previous_digest(last_.previous_digest);
  if (!attempt_) return;
  saves.set_under_way(attempt_->state_text);
  saves.set_segments(attempt_->request.state.segments.size());
}

void Checkpointer::begin(const TrainingState& state) {
  ++serial_;
  open_attempt(state);
  // Asks for a report to the supervisor, and keeps its number to learn when it has arrived.
  report_serial_ = context_.reports.request();
}

Checkpointer::Attempt& Checkpointer::open_attempt(const TrainingState& state) {
  EDL_ASSERT(idle());
  const Plan& plan = context_.runtime.plan;
  const size_t shards = context_.shard_map.shards();
  const size_t state_variables = plan.optimization.dense.stored_variables().size();
  // A stopping job must save even while its loss is abnormally high. Such a checkpoint may have
  // diverged, so it removes no older one: a `keep` of 0 keeps all.
  const int64_t keep = state.high_loss_steps > 0 ? 0 : plan.job.checkpoint.keep;
  // A second save of a version replaces the first, and so takes over the first's
  // `previous_digest`, which identifies the checkpoint before it.
  const std::string& previous =
      state.version == last_.version ? last_.previous_digest : last_.digest;
  TrainingState without_segments = state;
  without_segments.segments.clear();
  Attempt& attempt = attempt_.emplace(
      Attempt{.request = {.checkpoints = plan.checkpoints_folder(),
                          .staging = staging_folder(plan.checkpoints_folder(), state.version,
                                                    context_.launch.generation()),
                          .state = state,
                          .previous_digest = previous,
                          .provenance = &provenance_,
                          .layout = &plan.model.layout(),
                          .optimization = &plan.optimization,
                          .dense = {.weights = std::vector<Blob>(shards),
                                    .state_variables =
                                        std::vector(state_variables, std::vector<Blob>(shards))},
                          .keep = keep},
              .state_text = state_to_text(std::move(without_segments)),
              .sources = std::vector<Source>(shards),
              .began = context_.outbox.now});
  // The timeout for asking again grows with the bytes that the servers must send.
  attempt.retry.start(
      context_.outbox.now,
      static_cast<int64_t>((1 + state_variables) * context_.shard_map.whole_range().bytes()));
  return attempt;
}

// A replica that has replaced a lost server is asked even if that server had answered, since the
// lost server's files may be partial.
void Checkpointer::ask_for_snapshots(Attempt& attempt) {
  for (size_t shard = 0; shard < attempt.sources.size(); ++shard) {
    const NodeId server = context_.shards.servers()[shard];
    Source& source = attempt.sources[shard];
    if (source.answered == server || std::exchange(source.asked, server) == server) continue;
    Message message;
    wire::TakeSnapshot& order = *message.header.mutable_take_snapshot();
    order.set_serial(serial_);
    order.set_version(attempt.request.state.version);
    order.set_staging(attempt.request.staging);
    order.set_previous_digest(attempt.request.previous_digest);
    order.set_keep(attempt.request.keep);
    if (const auto best = attempt.request.state.best_version) order.set_best_version(*best);
    context_.outbox.send(server, std::move(message));
  }
}

void Checkpointer::receive_snapshot(const Message& message) {
  const std::optional<size_t> shard = context_.shards.shard_of(message.sender());
  if (!attempt_ || !shard || message.header.snapshot().serial() != serial_) return;
  if (attempt_->committing) return;
  DenseSnapshot& dense = attempt_->request.dense;
  const size_t bytes = context_.shard_map.range(static_cast<int>(*shard)).bytes();
  const auto fits = [&](const Blob& frame) { return frame.size() == bytes; };
  if (message.frames.size() != 1 + dense.state_variables.size()) return;
  if (!std::ranges::all_of(message.frames, fits)) return;

  dense.weights[*shard] = message.frames[0];
  for (size_t variable = 0; variable < dense.state_variables.size(); ++variable) {
    dense.state_variables[variable][*shard] = message.frames[1 + variable];
  }
  attempt_->request.state.optimizer_updates = message.header.snapshot().optimizer_updates();
  attempt_->sources[*shard].answered = message.sender();
}

void Checkpointer::tick() {
  if (!attempt_ || !attempt_->retry.expired(context_.outbox.now)) return;
  for (Source& source : attempt_->sources) source.asked.reset();
}

void Checkpointer::advance() {
  // Snapshots are requested or released only once the supervisor has the report that this attempt
  // began or ended. A replacement master then knows of each snapshot that the shards hold, and asks
  // for none that has been released.
  if (!context_.reports.has_arrived(report_serial_)) return;
  if (!attempt_) context_.shards.release_snapshot(serial_);
  if (!attempt_ || attempt_->committing) return;
  ask_for_snapshots(*attempt_);
  if (awaits_snapshots()) return;
  std::vector<std::string> receipts;
  std::string error;
  for (const wire::ShardStatus& status : context_.shards.statuses()) {
    if (status.snapshot_saved() != serial_) return;
    receipts.push_back(status.receipt());
    if (error.empty()) error = status.save_error();
  }
  attempt_->request.table_receipts = std::move(receipts);
  commit_in_background(*attempt_, std::move(error));
}

void Checkpointer::commit_in_background(Attempt& attempt, std::string error) {
  struct Result {
    Committed committed;
    std::string error;
  };
  attempt.committing = true;
  auto result = std::make_shared<Result>(Result{.error = std::move(error)});
  context_.outbox.run(
      LongWork::Lane::background,
      [&plan = context_.runtime.plan, &files = context_.runtime.files, &request = attempt.request,
       result] {
        refuse_overflowed(plan, request);
        try {
          if (result->error.empty()) {
            result->committed = commit(files, request);
          } else {
            files.remove(request.staging);
          }
        } catch (const IoError& trouble) {
          if (result->error.empty()) result->error = trouble.what();
        }
      },
      [this, &attempt, result] {
        if (result->error.empty()) {
          succeed(attempt, result->committed);
        } else {
          fail(attempt, result->error);
        }
        attempt_.reset();
        report_serial_ = context_.reports.request();
        on_attempt_ended_();
      });
}

void Checkpointer::succeed(const Attempt& attempt, const Committed& committed) {
  failures_ = 0;
  last_ = {attempt.request.state.version, committed.weights_digest,
           attempt.request.previous_digest};
  context_.event_log.checkpoint(attempt.request.state.version, committed);
  for (const std::string& warning : committed.warnings) context_.event_log.warn(warning);
  set_timer(context_.outbox.now - attempt.began);
}

void Checkpointer::fail(const Attempt& attempt, const std::string& error) {
  const std::string what = fmt::format("the checkpoint of version {} could not be written: {}",
                                       with_commas(attempt.request.state.version), error);
  if (++failures_ >= attempts_before_giving_up) {
    throw JobFailure({.code = "checkpoint_failed",
                      .message = what,
                      .hint = "earlier checkpoints are intact: make room on the disk, and go on "
                              "with --resume"});
  }
  context_.event_log.warn(what + "; trying again");
  due_at_ = context_.outbox.now + pause_after_failure;
}

}  // namespace edl
