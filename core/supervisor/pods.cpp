// How the supervisor manages a job's hosts on Kubernetes, where each process has a pod as its host.
// A generation lasts from one start of all the job's processes to the next.
// A withdrawn pod is one that was deleted to make room for a pod that training needs.
#include <set>

#include <fmt/core.h>

#include "core/supervisor/supervisor.h"

namespace edl {
namespace {

/// The wait, in timer ticks, between deletions that make room for a needed pod. It is long enough
/// for a deleted pod to leave its node, and for the scheduler to fill its place.
constexpr int64_t ticks_between_withdrawals = 200;

}  // namespace

void Supervisor::pod_changed(const std::string& host, const PodStatus& pod) {
  hosts_.set_pod(host, pod);
}

// Warns only if the pod ran no process. Otherwise the loss of the process is reported next, which
// names the cause and counts against the restart budget.
void Supervisor::lose_pod(const std::string& host, const std::string& problem) {
  hosts_.set_state(host, HostMap::State::down);
  const bool is_news = hosts_.set_problem(host, problem);
  if (!is_news || processes_.has_process_on(host, /*shards_only=*/false)) return;
  observer_.warning({.code = "host_lost",
                     .message = fmt::format("{}: {}; another pod takes its place", host, problem)});
}

// A replica is a standby copy of a shard's server. Of the shard's two pods, it gets the one that
// the server does not run in.
std::string Supervisor::replica_pod_of(int shard) const {
  const ProcessTable::Process* server = processes_.live(wire::SERVER, shard);
  return spare_pod_host(shard, server != nullptr ? server->peer.host() : "");
}

// `workers_` is the number of workers wanted.
std::set<std::string> Supervisor::wanted_pods() const {
  std::set<std::string> wanted;
  for (const HostOptions& host : pod_hosts(/*servers=*/0, workers_)) {
    if (!withdrawn_workers_.contains(host.name)) wanted.insert(host.name);
  }
  // A pod keeps its copy of a shard until the supervisor has ended that process.
  for (const HostMap::Host& host : hosts_.all()) {
    if (processes_.has_process_on(host.options.name, /*shards_only=*/true))
      wanted.insert(host.options.name);
  }
  for (int shard = 0; shard < wanted_shards(); ++shard) {
    // A shard's server always starts in the same pod, which is kept for the next generation. Once
    // the replica has taken over, that pod holds at most a replica, and is withdrawn with replicas.
    const bool is_idle = processes_.live(wire::SERVER, shard) != nullptr && replicas_are_withdrawn_;
    if (!is_allreduce() && !is_idle) wanted.insert(pod_host(wire::SERVER, shard));
    if (wants_replicas()) wanted.insert(replica_pod_of(shard));
  }
  return wanted;
}

void Supervisor::match_pods_to_processes() {
  if (!hosts_.are_pods() || pending_outcome_) return;  // A pending outcome means the job is ending.
  hosts_.set_shard_holders(is_allreduce() ? wire::WORKER : wire::SERVER, wanted_shards());
  std::set<std::string> wanted = wanted_pods();
  for (const HostMap::Host& host : hosts_.all()) {
    if (wanted.erase(host.options.name) > 0) continue;
    hosts_.set_state(host.options.name, HostMap::State::leaving);
  }
  for (const std::string& name : wanted) {
    hosts_.add(name);
    outbox().effects.hosts_to_join.push_back(name);
  }
}

void Supervisor::limit_wait_for_pods() {
  if (!hosts_.are_pods() || pending_outcome_) return;
  // A running generation already has its servers, so it waits only while no worker's pod is up.
  const bool is_waiting = stage_ == Stage::running ? !hosts_.has_worker_pod() : !hosts_.can_train();
  if (!is_waiting) {
    ticks_without_pods_ = 0;
    withdrawn_workers_.clear();
    replicas_are_withdrawn_ = false;
  } else if (stop_wanted_ && stage_ == Stage::draining) {
    // `draining` is the stage before a generation starts, so there is no state to save.
    end(Outcome::Status::stopped);
  } else if (static_cast<double>(++ticks_without_pods_) * tick_interval.count() >
             plan_.job.cluster.kubernetes.start_timeout()) {
    fail(lack_of_pods(hosts_, plan_.job.cluster));
  } else if (ticks_without_pods_ % ticks_between_withdrawals == 0) {
    make_room_for_pod();
  }
}

// In a full cluster, a lost pod's room goes to a pod that was already pending. If training needs
// the lost pod's successor, this deletes the replicas' pods, then idle worker pods one by one.
void Supervisor::make_room_for_pod() {
  using State = HostMap::State;
  const std::string first_worker = pod_host(wire::WORKER, 0);
  const std::string needed =
      stage_ == Stage::running ? first_worker : hosts_.missing_shard_pod().value_or(first_worker);
  if (hosts_.state_of(needed) != State::pending) return;

  std::vector<std::string> running;
  std::vector<std::string> waiting;
  for (const HostOptions& host : pod_hosts(/*servers=*/0, workers_)) {
    (hosts_.state_of(host.name) == State::up ? running : waiting).push_back(host.name);
  }
  bool has_replica_pods = false;
  for (int shard = 0; shard < wanted_shards(); ++shard) {
    has_replica_pods |= hosts_.state_of(replica_pod_of(shard)) == State::up;
  }
  std::string leaving;
  if (wants_replicas() && has_replica_pods) {
    leaving = "the replicas' pods";
  } else if (running.size() > 1 && !is_allreduce()) {
    leaving = "the pod " + hosts_.shown_name(running.back());
    withdrawn_workers_.insert(running.back());
  } else {
    return;
  }
  observer_.note(
      fmt::format("deleting {}, to make room for {}", leaving, hosts_.shown_name(needed)));
  replicas_are_withdrawn_ = true;
  if (!running.empty() && !is_allreduce())
    withdrawn_workers_.insert(waiting.begin(), waiting.end());
}

}  // namespace edl
