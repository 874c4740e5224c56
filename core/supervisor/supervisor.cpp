// The supervisor starts a job's processes, and replaces those that are lost. A "replica" is a
// server's standby copy. A "generation" is one launch of all the processes, which lasts until the
// shards must be loaded from a checkpoint again. A `node` is a process's number in the run.
#include "core/supervisor/supervisor.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

/// A signal repeated within this time counts once, since `timeout` and other wrappers deliver it
/// twice. A later repeat matters only for SIGINT, as schedulers may repeat SIGTERM at any time.
constexpr Seconds duplicate_signal_window{0.02};
/// The number that POSIX gives SIGINT.
constexpr int ctrl_c_signal = 2;

Diagnostic diagnostic_of(const wire::Failure& failure) {
  return {.code = failure.code(), .message = failure.message(), .hint = failure.hint()};
}

}  // namespace

Supervisor::Supervisor(const Plan& plan, FileSystem& files, Observer& observer,
                       SupervisorOptions options)
    : Role(Outbox(options.run, /*generation=*/0, supervisor_node)),
      plan_(plan),
      files_(files),
      observer_(observer),
      options_(std::move(options)),
      hosts_(options_.hosts, plan.job.cluster.uses_pods() ? HostMap::Placement::pod_per_process
                                                          : HostMap::Placement::shared_hosts),
      processes_(outbox(), hosts_),
      history_(plan, observer),
      worker_budget_(plan.job.cluster.max_restarts, RestartBudget::Refill::any_progress),
      non_worker_budget_(plan.job.cluster.max_restarts, RestartBudget::Refill::further_progress),
      workers_(static_cast<int>(plan.job.cluster.workers)),
      servers_(static_cast<int>(plan.job.cluster.servers)) {}

void Supervisor::on_start() {
  began_ = outbox().now;
  match_pods_to_processes();
  reconcile();
}

void Supervisor::on_tick() {
  processes_.tick();
  // With replicas, silent servers count as lost too: a server that cannot reach the supervisor
  // would wait for a lost replica for ever.
  const Seconds timeout(plan_.job.cluster.worker_timeout_seconds);
  for (const NodeId node : processes_.lost(timeout, /*watches_servers=*/wants_replicas())) {
    handle_loss(node, {.cause = "stopped answering"});
  }
  match_pods_to_processes();
  limit_wait_for_pods();
  if (!pending_outcome_) history_.show_progress(workers_);
  reconcile();
}

void Supervisor::on_message(Message message) {
  const wire::Envelope& header = message.header;
  if (header.has_control()) {
    take_control(header.control());
    Message reply;
    *reply.header.mutable_run_status() = status();
    outbox().answer(message, std::move(reply));
    return;
  }
  const ProcessTable::Process* sender = processes_.find(message.sender());
  if (sender == nullptr) return;
  if (header.has_report()) {
    take_report(header.report());
    reconcile();
  } else if (header.heartbeat().has_failure()) {
    take_failure(sender->peer, header.heartbeat().failure());
  } else if (header.has_heartbeat()) {
    take_heartbeat(message.sender(), header.heartbeat());
  } else if (header.has_profile() && options_.on_profile) {
    options_.on_profile(header.profile());
  }
}

// The supervisor's own failure. Those of other processes go to `take_failure`.
void Supervisor::on_failure(const wire::Failure& failure) {
  stage_ = Stage::draining;
  fail(diagnostic_of(failure), failure.users_mistake());
  reconcile();
}

void Supervisor::take_heartbeat(NodeId sender, const wire::Heartbeat& heartbeat) {
  processes_.take_heartbeat(sender, heartbeat);
  // A server reports a replica that has stopped answering it. Either of them may be at fault. The
  // server is blamed if a worker cannot reach it either, and the replica has a full copy.
  const ProcessTable::Process* replica = processes_.find(NodeId{heartbeat.lost_replica()});
  if (replica != nullptr && replica->peer.kind() == wire::REPLICA) {
    if (replica->has_server_state &&
        processes_.is_server_cut_off(*processes_.find(sender), *replica)) {
      handle_loss(sender, {.cause = "stopped answering its workers and its replica"});
    } else {
      handle_loss(node_of(replica->peer), {.cause = "stopped answering its server"});
    }
  }
  if (heartbeat.is_crowded()) drop_default_replicas();
  processes_.publish_endpoints();
}

// A host is "crowded" when it lacks the memory for its servers and replicas. This frees memory by
// ending the replicas, unless the job explicitly asks for them.
void Supervisor::drop_default_replicas() {
  if (hosts_.are_pods() || !wants_replicas() || plan_.job.cluster.replicas) return;
  is_crowded_ = true;
  observer_.warning(
      {.code = "replicas_dropped",
       .message = "the hosts lack the memory for a replica of each shard, so from now on a lost "
                  "server costs the steps since the last checkpoint",
       .hint = "add hosts and servers, or set `cluster.replicas` to 0 or 1"});
}

void Supervisor::take_failure(const wire::Peer& peer, const wire::Failure& failure) {
  if (failure.code() == terminated_code) {
    if (!stop_wanted_) handle_loss(node_of(peer), {.cause = "was killed by SIGTERM"});
    return;
  }
  if (failure.code() == "out_of_memory" && peer.kind() == wire::REPLICA) {
    handle_loss(node_of(peer), {.cause = "ran out of memory"});
    drop_default_replicas();
    return;
  }
  if (failure.code() == "invalid_checkpoint" && std::exchange(table_files_unverified_, false)) {
    // A server found the checkpoint damaged. Search for a checkpoint again, and this time verify
    // the embedding tables' files, which the search normally leaves to the servers. If this was
    // this supervisor's first generation, `retract_first_start` forgets it and returns true.
    search_ = {.verifies_table_files = true,
               .fails_if_all_damaged = history_.retract_first_start()};
    end_generation();
    return;
  }
  Diagnostic error = diagnostic_of(failure);
  error.message = fmt::format("{}: {}", name_of(peer), error.message);
  if (error.hint.empty()) error.hint = log_hint(peer);
  fail(std::move(error), failure.users_mistake());
}

void Supervisor::take_report(const wire::Report& report) {
  if (!history_.take(report)) return;  // The master's report is no newer than the last.
  // Progress refills the budgets of restarts. Any step counts for the workers' budget, but for the
  // other only a step past the furthest so far, so that steps replayed after a rollback do not.
  worker_budget_.observe(report);
  non_worker_budget_.observe(report);
  if (report.phase() == wire::Report::FINISHED) {
    end(Outcome::Status::finished);
  } else if (report.has_failure()) {
    fail(diagnostic_of(report.failure()));
  } else if (report.phase() == wire::Report::STOPPED) {
    ended_cleanly_ = true;
    if (stop_wanted_) end(Outcome::Status::stopped);
    end_generation();
  } else {
    for (const uint64_t node : report.lost())
      handle_loss(NodeId{node}, {.cause = "stopped answering"});
    // An update confirms the report, and tells the master of new faults and whether to stop.
    if (history_.owes_master_an_update() || wants_master_stopped()) send_update_to_master();
  }
}

void Supervisor::process_ended(Instant now, NodeId node, const ProcessEnd& end) {
  handle(now, [&] {
    handle_loss(node, end);
    processes_.remove(node);
    reconcile();
  });
}

void Supervisor::process_is_dying(Instant now, NodeId node, const ProcessEnd& end) {
  handle(now, [&] {
    handle_loss(node, end);
    reconcile();
  });
}

void Supervisor::interrupt(Instant now, int signal) {
  handle(now, [&] {
    if (signal_ != 0 && (signal != ctrl_c_signal || now - signalled_at_ < duplicate_signal_window))
      return;
    const bool stops_at_once = signal_ != 0 || plan_.purpose != Purpose::train;
    if (signal_ == 0) signal_ = signal;
    signalled_at_ = now;
    stop_wanted_ = true;
    if (stops_at_once) {
      end(Outcome::Status::stopped);
    } else {
      observer_.note("stopping after a checkpoint; a second Ctrl-C stops at once");
      send_update_to_master();
    }
    reconcile();
  });
}

void Supervisor::handle_loss(NodeId node, const ProcessEnd& end) {
  const ProcessTable::Process* process = processes_.find(node);
  // Under all-reduce a server runs inside a worker, and its loss counts as that worker's.
  if (process != nullptr && process->hosting_worker)
    process = processes_.find(*process->hosting_worker);
  if (process == nullptr) return;
  const wire::Peer& peer = process->peer;
  std::optional<int> shard;
  if (const auto* server = processes_.server_in(node_of(peer))) shard = server->peer.index();
  const std::string hint = log_hint(peer);
  processes_.retire(node_of(peer));  // Kills it, if it still runs.
  history_.add_fault(peer, end.cause);

  Diagnostic fault{.code = "process_lost",
                   .message = fmt::format("{} {} at version {}", name_of(peer), end.cause,
                                          with_commas(history_.version())),
                   .hint = hint};
  if (!end.last_output.empty()) fault.message += fmt::format(" ({})", printable(end.last_output));

  const bool is_worker = peer.kind() == wire::WORKER && !shard;
  RestartBudget& budget = is_worker ? worker_budget_ : non_worker_budget_;
  const std::optional<Seconds> delay = budget.spend(peer, outbox().now - process->started, fault);
  if (!delay) {
    give_up(budget.first_fault().value_or(fault));
    return;
  }
  if (!is_worker && plan_.purpose == Purpose::predict && !plan_.job.predict.processor.empty()) {
    fault.message += "; starting again would hand records to `predict.processor` twice";
    fail(std::move(fault));
    return;
  }

  history_.count_restart(peer.kind());
  fault.message += "; " + recover_from(peer, shard, outbox().now + *delay);
  observer_.warning(fault);
}

std::string Supervisor::recover_from(const wire::Peer& lost, std::optional<int> shard,
                                     Instant restart_at) {
  const bool is_training = plan_.purpose == Purpose::train;
  if (shard && !processes_.promote(*shard)) {  // No replica is ready to become the server.
    next_generation_at_ = restart_at;
    end_generation();
    return is_training ? "going back to the last checkpoint" : "starting again";
  }
  // The lost process's replacement starts no earlier than `restart_at`.
  processes_.delay(lost.kind(), lost.index(), restart_at);
  if (shard) return "its replica takes over, and no step is lost";
  if (lost.kind() == wire::WORKER) return "its work is leased again, and a replacement starts";
  if (lost.kind() == wire::REPLICA) return "a new one is filled while training goes on";
  history_.forget_master();
  return is_training ? "a new one takes over, and no step is lost" : "starting again";
}

void Supervisor::give_up(Diagnostic error) {
  error.message += fmt::format("; gave up after {} without progress (`cluster.max_restarts`)",
                               counted(plan_.job.cluster.max_restarts, "restart"));
  fail(std::move(error));
}

// `pending_outcome_` holds the job's result until every process has ended.
void Supervisor::fail(Diagnostic error, bool users_mistake) {
  if (pending_outcome_) return;
  pending_outcome_ = history_.outcome();
  pending_outcome_->status = Outcome::Status::failed;
  pending_outcome_->error = std::move(error);
  pending_outcome_->users_mistake = users_mistake;
  end_generation();
}

void Supervisor::end(Outcome::Status status) {
  if (pending_outcome_) return;
  pending_outcome_ = history_.outcome();
  pending_outcome_->status = status;
  if (status == Outcome::Status::stopped) pending_outcome_->signal = signal_;
  end_generation();
}

void Supervisor::end_generation() {
  processes_.retire_all();
  if (stage_ == Stage::running) stage_ = Stage::draining;
}

// Starts and stops processes to match what is wanted. A generation begins only when the last one's
// processes have all ended (`draining`), so two never write to the job's folder at once.
void Supervisor::reconcile() {
  // The first generation waits for every host, so that the processes are spread as the job asks.
  const bool hosts_ready =
      hosts_.can_hold_shards() && (outbox().generation() > 0 || hosts_.are_pods() ||
                                   hosts_.count(HostMap::State::joining) == 0);
  release_leaving_hosts();
  if (stage_ == Stage::running) {
    processes_.ensure_master(history_.master_state());
    processes_.ensure_workers(is_allreduce() ? processes_.shards() : workers_);
    processes_.ensure_replicas(wants_replicas());
    processes_.publish_endpoints();
  } else if (pending_outcome_) {
    if (processes_.empty()) outcome_ = pending_outcome_;
  } else if (stage_ == Stage::draining && processes_.empty() && hosts_ready &&
             outbox().now >= next_generation_at_) {
    stage_ = Stage::finding_checkpoint;
    auto point = std::make_shared<StartingPoint>();
    outbox().run(
        LongWork::Lane::background,
        [&plan = plan_, &files = files_, point, last = outbox().generation(), search = search_] {
          *point = find_starting_point(plan, files, last, search);
        },
        [this, point] { begin_generation(*point); });
  }
}

void Supervisor::begin_generation(const StartingPoint& point) {
  stage_ = Stage::draining;
  if (pending_outcome_ || !hosts_.can_hold_shards()) return;
  outbox().set_generation(point.generation);
  history_.begin_generation(point);
  table_files_unverified_ =
      plan_.purpose == Purpose::train && !point.checkpoint.empty() && !search_.verifies_table_files;
  search_ = {};

  wire::Launch launch;
  launch.set_run(options_.run);
  launch.set_generation(point.generation);
  launch.mutable_supervisor()->set_node(static_cast<uint64_t>(supervisor_node));
  launch.mutable_supervisor()->set_endpoint(options_.endpoint);
  launch.set_shards(wanted_shards());
  launch.set_checkpoint(point.checkpoint);
  launch.set_version(point.version);
  // A rollback: the last generation may have trained past this checkpoint.
  launch.set_rollback(point.generation > 1 && !std::exchange(ended_cleanly_, false));
  launch.set_began(began_.count());
  launch.set_verbose(options_.verbose);
  launch.set_profile(static_cast<bool>(options_.on_profile));
  launch.set_trace(options_.trace);
  processes_.begin_generation(std::move(launch), is_allreduce());
  stage_ = Stage::running;
  reconcile();
}

bool Supervisor::wants_replicas() const {
  if (plan_.purpose != Purpose::train) return false;
  const ClusterOptions& cluster = plan_.job.cluster;
  // On Kubernetes replicas are on by default, since each one's pod has its own memory and ports.
  // They are withdrawn when a server's or worker's pod that training waits for needs their room.
  if (hosts_.are_pods()) return cluster.replicas.value_or(1) > 0 && !replicas_are_withdrawn_;
  if (cluster.replicas) return *cluster.replicas > 0;
  // The supervisor, its file service and the master need a port each, as does each server and
  // replica. In the worst case, one host holds them all.
  const int ports_needed = 3 + (2 * wanted_shards());
  const bool has_ports =
      cluster.ports.first == 0 || cluster.ports.last - cluster.ports.first + 1 >= ports_needed;
  return hosts_.all().size() > 1 && has_ports && !is_crowded_;
}

// Whether the master should save a checkpoint and stop, which ends the generation.
bool Supervisor::wants_master_stopped() const {
  const bool shard_must_move = std::ranges::any_of(hosts_.all(), [&](const HostMap::Host& host) {
    return host.state == HostMap::State::leaving &&
           processes_.has_process_on(host.options.name, /*shards_only=*/true);
  });
  // Training goes on while the pods for more shards are pending.
  const bool reshards = wanted_shards() != processes_.shards() && hosts_.can_hold_shards();
  return stop_wanted_ || reshards || shard_must_move;
}

void Supervisor::send_update_to_master() {
  if (stage_ != Stage::running) return;
  Message message;
  wire::SupervisorUpdate& supervisor_update = *message.header.mutable_supervisor_update();
  supervisor_update.set_stop(wants_master_stopped());
  history_.fill_in(supervisor_update);
  outbox().send(processes_.master(), std::move(message));
}

std::string Supervisor::name_of(const wire::Peer& peer) const {
  if (!hosts_.state_of(peer.host()) || peer.kind() == wire::MASTER) return peer_name(peer);
  return fmt::format("{} on {}", peer_name(peer), printable(hosts_.shown_name(peer.host())));
}

std::string Supervisor::log_hint(const wire::Peer& peer) const {
  // A server inside a worker logs to that worker's file, and a promoted replica keeps its own file.
  wire::Peer owner = peer;
  if (const ProcessTable::Process* process = processes_.find(node_of(peer))) {
    owner.set_kind(process->hosting_worker ? wire::WORKER : process->started_as);
  }
  return fmt::format("its log is {}/{}", printable(options_.logs_folder), log_name(owner));
}

}  // namespace edl
