// HostPool's functions for Kubernetes, where each pod counts as a host. A pod may be pending for
// minutes, and training can begin before all the workers' pods have started.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/runtime/failure.h"
#include "transport/launch/addresses.h"
#include "transport/launch/host_pool.h"
#include "transport/launch/signals.h"

namespace edl {
namespace {

/// The port for testing that a pod can be reached. Any port would do, since even a refused
/// connection has reached the pod.
constexpr int probed_port = 49152;
constexpr const char* data_hint =
    "a pod needs the launching host's data at the same path, readable by the image's user: mount "
    "it in `cluster.kubernetes.pod_template`, or keep it in S3";

[[noreturn]] void refuse_pod(const std::string& host, const std::vector<Diagnostic>& problems) {
  std::vector<Diagnostic> errors;
  errors.reserve(problems.size());
  for (const Diagnostic& problem : problems) {
    const bool is_data_problem = problem.code == "invalid_data";
    errors.push_back({.code = "host_unfit",
                      .message = fmt::format("{}: {}", host, problem.message),
                      .hint = is_data_problem ? data_hint : problem.hint});
  }
  throw UserError(errors);
}

/// Records the pod's state in `pods`. Throws if a pod reports problems before it is up: all pods
/// are alike, so the others would have the same problems.
void poll_starting_pod(const std::string& name, RemoteHost& host, HostMap& pods) {
  const HostUpdate update = host.poll();
  if (!update.problems.empty()) {
    if (pods.state_of(name) != HostMap::State::up) refuse_pod(name, update.problems);
    // The pod was up and has been lost. A `joining` pod is one that has yet to connect.
    pods.set_state(name, HostMap::State::joining);
  }
  pods.set_pod(name, host.pod_status());
  if (update.became_ready) pods.set_state(name, HostMap::State::up);
}

}  // namespace

void HostPool::await_pods() {
  const SignalQueue ctrl_z{SIGTSTP};
  const ClusterOptions& cluster = plan_.job.cluster;
  HostMap pods(hosts(), HostMap::Placement::pod_per_process);
  // The parameters' shards lie on the servers, or with all-reduce on the workers.
  pods.set_shard_holders(
      cluster.is_allreduce() ? wire::WORKER : wire::SERVER,
      static_cast<int>(cluster.is_allreduce() ? cluster.workers : cluster.servers));
  // The start timeout does not run while some pod has connected and is still importing its data.
  // A pod has connected once its `info()` is set.
  Seconds waited{};
  while (!pods.can_train() || pods.count(HostMap::State::joining) > 0) {
    const auto before = std::chrono::steady_clock::now();
    bool some_pod_is_preparing = false;
    for (auto& [name, host] : hosts_) {
      poll_starting_pod(name, host, pods);
      some_pod_is_preparing |= pods.state_of(name) != HostMap::State::up && host.info();
    }
    warn_of_pods();
    wait_or_suspend(ctrl_z);
    if (some_pod_is_preparing || pods.can_train()) continue;
    waited += std::chrono::steady_clock::now() - before;
    if (waited.count() > cluster.kubernetes.start_timeout()) {
      throw JobFailure(lack_of_pods(pods, cluster));
    }
  }
  // Records the number of usable CPU cores of each connected worker's pod.
  for (const auto& [name, host] : hosts_) {
    if (host.info() && name.starts_with("worker")) cores_.push_back(cores_of(name));
  }
  expect_route_to_pod(pod_host(cluster.is_allreduce() ? wire::WORKER : wire::SERVER, 0));
}

void HostPool::expect_route_to_pod(const std::string& name) const {
  // `reached_at` is the address that the pod connected from.
  const std::string address = hosts_.at(name).info().value_or(wire::HostInfo()).reached_at();
  const int first_port = plan_.job.cluster.ports.first;
  const std::optional<std::string> cause =
      why_no_route(address, first_port > 0 ? first_port : probed_port);
  if (!cause) return;
  refuse_pod(name, {{.message = fmt::format("the launching host cannot reach its pod at {}: {}",
                                            printable(address), *cause),
                     .hint = "run the supervisor inside the cluster, with `edl kubernetes`, or set "
                             "`cluster.port_range` to ports that the firewall lets through"}});
}

// Warns once of each reason for which a pod is pending.
void HostPool::warn_of_pods() {
  if (const std::optional<Diagnostic> warning = host_access_->take_warning()) warn_(*warning);
  std::map<std::string, std::vector<std::string>> newly_pending;  // Pods, by their cause.
  for (const auto& [name, host] : hosts_) {
    const PodStatus pod = host.pod_status();
    if (pod.pending_reason.empty()) {
      if (host.info()) pending_warned_.erase(name);
    } else if (pending_warned_[name].insert(pod.pending_reason).second) {
      newly_pending[pod.pending_reason].push_back(pod.name);
    }
  }
  for (const auto& [cause, pods] : newly_pending) {
    const std::string others =
        pods.size() > 1 ? fmt::format(", like {} more", pods.size() - 1) : "";
    warn_({.code = "pod_pending",
           .message = fmt::format("the pod {} is pending{}: it {}", pods.front(), others, cause)});
  }
}

}  // namespace edl
