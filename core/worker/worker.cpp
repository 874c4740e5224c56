// The worker process. Its pipeline reads a minibatch, pulls weights from the parameter servers, and
// runs the model. A runner drives the pipeline through one kind of assignment from the master.
#include "core/worker/worker.h"

namespace edl {

Worker::Worker(wire::Launch launch, const RuntimeContext& runtime, EngineFactories factories)
    : SupervisedRole(std::move(launch), runtime),
      factories_(std::move(factories)),
      pipeline_(runtime, this->launch(), shard_map(), outbox()) {
  const RunnerContext context{
      .runtime = runtime,
      .map = shard_map(),
      .pipeline = pipeline_,
      .outbox = outbox(),
      .tell_master = [this](Message message) { tell_master(std::move(message)); },
      .send_status = [this] { send_status(); }};
  runners_[wire::Assignment::kScoring] = make_scoring_runner(context);
  // The master assigns asynchronous work as `kTraining`, and synchronous work as `kSteps`.
  if (plan().job.train.is_async()) {
    runners_[wire::Assignment::kTraining] = make_async_runner(context);
  } else {
    runners_[wire::Assignment::kSteps] = make_sync_runner(context);
  }
}

void Worker::handle_start() {
  pipeline_.set_up(factories_, [this] { advance(); });
}

void Worker::update_peers(const std::vector<NodeId>& /*departed*/) {
  connect_to(wire::MASTER);
  connect_to(wire::SERVER);
  follow_master(nodes(wire::MASTER).at(0));
  has_new_servers_ = true;
  advance();
}

void Worker::fill_in(wire::Heartbeat& heartbeat) const {
  for (const NodeId server : pipeline_.silent_servers())
    heartbeat.add_silent_servers(static_cast<uint64_t>(server));
}

// A new master does not know which minibatches the old one handed out, and numbers its assignments
// afresh. An assignment's number is its `revision`.
void Worker::follow_master(NodeId master) {
  const std::optional<NodeId> previous = std::exchange(master_, master);
  pipeline_.set_master(master);
  if (!previous || previous == master) return;
  if (runner_ != nullptr) std::exchange(runner_, nullptr)->leave();
  // Forgets the assigned *segment*, a set of data files that are trained on together.
  pipeline_.assigned_segment().take(/*assignment=*/{});
  revision_ = 0;
  send_status();
}

void Worker::handle_tick() {
  pipeline_.tick();
  if (runner_ != nullptr) runner_->tick();
  if (pipeline_.assigned_segment().needs_opening()) advance();
  send_status();
}

void Worker::handle_message(Message message) {
  if (message.header.has_assignment()) {
    if (message.sender() != master_) return;
    take_assignment(message.header.assignment());
    advance();
    send_status();
  } else {
    pipeline_.take_answer(message);
    advance();
  }
}

void Worker::take_assignment(const wire::Assignment& assignment) {
  if (assignment.revision() <= revision_) return;
  revision_ = assignment.revision();
  // `cores`, if set, tells how many workers share this host's cores.
  if (assignment.cores().workers() > 0) pipeline_.take_cores(assignment.cores());
  pipeline_.assigned_segment().take(assignment);
  const auto found = runners_.find(assignment.work_case());
  AssignmentRunner* runner = found == runners_.end() ? nullptr : found->second.get();
  if (runner_ != nullptr && runner_ != runner) runner_->leave();
  runner_ = runner;
  if (runner_ != nullptr) runner_->assign(assignment);
}

void Worker::advance() {
  // The pipeline may be reading data or running the model. It calls `advance` when it is done.
  if (pipeline_.working()) return;
  if (std::exchange(has_new_servers_, false)) {
    pipeline_.update_peers(nodes(wire::SERVER), servers_on_this_host());
  }
  if (!pipeline_.ready()) return;
  if (!has_reported_ready_) {
    has_reported_ready_ = true;
    runtime().log.info("ready");
    send_status();
  }
  if (pipeline_.assigned_segment().needs_opening()) {
    pipeline_.open_segment();
    return;
  }
  if (runner_ != nullptr) runner_->advance();
  pipeline_.note_idle();
}

void Worker::tell_master(Message message) {
  if (master_) outbox().send(*master_, std::move(message));
}

void Worker::send_status() {
  // A worker that is cut off from a server may still reach the master. It stops reporting so that
  // it gets replaced. The job ends if the replacements cannot reach the server either.
  if (pipeline_.is_cut_off()) return;
  Message message;
  wire::WorkerStatus& status = *message.header.mutable_worker_status();
  status.set_serial(++status_serial_);
  status.set_revision(revision_);
  status.set_ready(pipeline_.ready());
  status.set_busy_seconds(pipeline_.busy_time().count());
  status.set_typical_seconds(pipeline_.typical_minibatch_time().count());
  status.set_idle(true);  // Unless the runner says otherwise.
  if (runner_ != nullptr) runner_->fill_in(status);
  tell_master(std::move(message));
}

}  // namespace edl
