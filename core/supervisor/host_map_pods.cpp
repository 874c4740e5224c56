// HostMap's functions for Kubernetes, where each server, replica (a server's standby copy) and
// worker has a pod of its own. Each pod counts as a host, named like `worker-0`.
#include <algorithm>

#include <fmt/core.h>

#include "core/supervisor/host_map.h"

namespace edl {
namespace {

template <typename Hosts>
auto* host_named(Hosts& hosts, const std::string& name) {
  const auto found =
      std::ranges::find(hosts, name, [](const HostMap::Host& host) { return host.options.name; });
  return found == hosts.end() ? nullptr : &*found;
}

}  // namespace

std::string pod_host(wire::Kind kind, int index) {
  return fmt::format("{}-{}", kind_name(kind), index);
}

// A shard has two pods, and its server moves to the replica's pod when the replica takes over.
// Returns the pod that the server is not in.
std::string spare_pod_host(int shard, const std::string& servers_host) {
  const bool is_promoted = servers_host == pod_host(wire::REPLICA, shard);
  return pod_host(is_promoted ? wire::SERVER : wire::REPLICA, shard);
}

std::vector<HostOptions> pod_hosts(int64_t servers, int64_t workers) {
  std::vector<HostOptions> hosts;
  hosts.reserve(servers + workers);
  for (int i = 0; i < servers; ++i) hosts.push_back({.name = pod_host(wire::SERVER, i)});
  for (int i = 0; i < workers; ++i) hosts.push_back({.name = pod_host(wire::WORKER, i)});
  return hosts;
}

std::string HostMap::shown_name(const std::string& name) const {
  const Host* host = host_named(hosts_, name);
  return host == nullptr || host->pod.name.empty() ? name : host->pod.name;
}

bool HostMap::has_worker_pod() const {
  return std::ranges::any_of(hosts_, [](const Host& host) {
    return host.state == State::up && host.options.name.starts_with(kind_name(wire::WORKER));
  });
}

std::optional<std::string> HostMap::missing_shard_pod() const {
  // `shards_` is the kind of process that holds the shards, and the number of shards.
  for (int shard = 0; shard < shards_.second; ++shard) {
    std::string name = pod_host(shards_.first, shard);
    if (state_of(name) != State::up) return name;
  }
  return std::nullopt;
}

void HostMap::set_pod(const std::string& name, const PodStatus& pod) {
  Host* host = host_named(hosts_, name);
  if (host == nullptr || pod.name.empty()) return;
  host->pod = pod;
  if (host->state == State::leaving) return;  // The host is being removed from the job.
  if (!pod.pending_reason.empty()) {
    host->state = State::pending;
  } else if (host->state == State::pending) {
    host->state = State::joining;  // The pod has started, but has no link to the supervisor yet.
  }
}

// `problem` is why the host was last lost. Returns whether that has changed.
bool HostMap::set_problem(const std::string& name, const std::string& problem) {
  Host* host = host_named(hosts_, name);
  return host != nullptr && std::exchange(host->problem, problem) != problem;
}

Diagnostic lack_of_pods(const HostMap& hosts, const ClusterOptions& cluster) {
  const std::string name = hosts.missing_shard_pod().value_or(pod_host(wire::WORKER, 0));
  std::string cause = "its pod has not started";
  if (const HostMap::Host* host = host_named(hosts.all(), name)) {
    if (!host->problem.empty()) cause = host->problem;
    if (!host->pod.pending_reason.empty()) cause = "its pod " + host->pod.pending_reason;
  }
  return {.code = "pods_pending",
          .message = fmt::format("gave up on {} after {} s (`cluster.kubernetes."
                                 "start_timeout_seconds`): {}",
                                 name, cluster.kubernetes.start_timeout(), cause)};
}

}  // namespace edl
