// The supervisor's care for the hosts of a job on Kubernetes, where each process has a pod.
#include <set>

#include <fmt/core.h>

#include "core/supervisor/supervisor.h"

namespace edl {
namespace {

/// Long enough for a deleted pod to leave its node, and for the scheduler to fill its place.
constexpr int64_t ticks_between_withdrawals = 200;

}  // namespace

void Supervisor::pod_changed(const std::string& host, const PodStatus& pod) {
  hosts_.set_pod(host, pod);
}

// The loss of the pod's process, which is reported next, names the cause and spends the budget.
void Supervisor::lose_pod(const std::string& host, const std::string& problem) {
  hosts_.set_state(host, HostMap::State::down);
  const bool is_news = hosts_.set_problem(host, problem);
  if (!is_news || processes_.uses(host, /*shards_only=*/false)) return;
  observer_.warning({.code = "host_lost",
                     .message = fmt::format("{}: {}; another pod takes its place", host, problem)});
}

void Supervisor::keep_pods() {
  if (!hosts_.are_pods() || ending_) return;
  hosts_.set_shards(is_allreduce() ? wire::WORKER : wire::SERVER, wanted_shards());
  std::set<std::string> wanted;
  for (const HostOptions& host : pod_hosts(is_allreduce() ? 0 : servers_, workers_)) {
    if (!withdrawn_pods_.contains(host.name)) wanted.insert(host.name);
  }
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
  if (!hosts_.are_pods() || ending_) return;
  // A generation goes on with its own servers while the pods for more of them are pending.
  const bool is_waiting = stage_ == Stage::running ? !hosts_.has_worker_pod() : !hosts_.can_train();
  if (!is_waiting) {
    ticks_without_pods_ = 0;
    withdrawn_pods_.clear();
  } else if (stop_wanted_ && stage_ == Stage::draining) {
    end(Outcome::Status::stopped);
  } else if (static_cast<double>(++ticks_without_pods_) * tick_interval.count() >
             plan_.job.cluster.kubernetes.start_timeout()) {
    fail(lack_of_pods(hosts_, plan_.job.cluster));
  } else if (ticks_without_pods_ % ticks_between_withdrawals == 0) {
    make_room_for_server();
  }
}

// In a full cluster, the room of a lost server goes to a worker that was pending. So the idle
// workers give theirs back one by one, and those that are pending stand aside meanwhile.
void Supervisor::make_room_for_server() {
  const std::optional<std::string> missing = hosts_.missing_shard();
  if (is_allreduce() || !missing || hosts_.state_of(*missing) != HostMap::State::pending) return;
  std::vector<std::string> running;
  std::vector<std::string> waiting;
  for (const HostOptions& host : pod_hosts(/*servers=*/0, workers_)) {
    (hosts_.state_of(host.name) == HostMap::State::up ? running : waiting).push_back(host.name);
  }
  if (running.size() < 2) return;
  observer_.note(fmt::format("deleting the pod {}, to make room for {}",
                             hosts_.shown_name(running.back()), hosts_.shown_name(*missing)));
  withdrawn_pods_.insert(running.back());
  withdrawn_pods_.insert(waiting.begin(), waiting.end());
}

}  // namespace edl
