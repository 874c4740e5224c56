// Decides which host runs each parameter server, standby replica and worker. A process is known by
// its kind (one of those three) and its index. The host name "" means the supervisor's own host.
// On Kubernetes (`are_pods`), each process has a pod as its own host.
#include "core/supervisor/host_map.h"

#include <algorithm>
#include <tuple>

namespace edl {

HostMap::HostMap(const std::vector<HostOptions>& hosts, Placement placement)
    : is_local_(hosts.empty()), placement_(placement) {
  for (const HostOptions& options : hosts) hosts_.push_back({.options = options});
}

std::optional<HostMap::State> HostMap::state_of(const std::string& name) const {
  for (const Host& host : hosts_) {
    if (host.options.name == name) return host.state;
  }
  return std::nullopt;
}

int64_t HostMap::count(State state) const {
  return std::ranges::count(hosts_, state, &Host::state);
}

void HostMap::add(const std::string& name) { hosts_.push_back({.options = {.name = name}}); }

void HostMap::set_state(const std::string& name, State state) {
  for (Host& host : hosts_) {
    if (host.options.name == name) host.state = state;
  }
  if (state != State::leaving) return;
  std::erase_if(assigned_hosts_, [&](const auto& entry) { return entry.second == name; });
}

void HostMap::set_cores(const std::string& name, int64_t cores) {
  std::ranges::find(hosts_, name, [](const Host& host) { return host.options.name; })->cores =
      cores;
}

void HostMap::remove(const std::string& name) {
  set_state(name, State::leaving);
  std::erase_if(hosts_, [&](const Host& host) { return host.options.name == name; });
}

void HostMap::forget_hosts_from_index(wire::Kind kind, int count) {
  assigned_hosts_.erase(assigned_hosts_.lower_bound({kind, count}),
                        assigned_hosts_.upper_bound({kind, INT32_MAX}));
}

// Picks the host for another process of this kind. The job may give a host a quota of such
// processes. Hosts below their quota come first, then those with none, then those at their quota,
// and last those with a quota of 0. Hosts with no quota get workers in proportion to their cores.
// A `joining` host is not connected yet.
const HostMap::Host* HostMap::emptiest(wire::Kind kind, bool may_be_joining,
                                       const std::string& except) const {
  std::map<std::string, int64_t> loads;
  for (const auto& [process, name] : assigned_hosts_) loads[name] += process.first == kind ? 1 : 0;
  const auto rank = [&](const Host& host) {
    const int64_t load = loads[host.options.name];
    const std::optional<int64_t> quota =
        kind == wire::WORKER ? host.options.workers : host.options.servers;
    const int64_t cores = kind == wire::WORKER && !quota ? host.cores : 1;
    const auto ranked = [&](int group, int64_t count) {
      return std::tuple(group, static_cast<double>(count) / static_cast<double>(cores), -cores);
    };
    if (!quota) return ranked(1, load);
    if (load < *quota) return ranked(0, load);
    return ranked(*quota > 0 ? 2 : 3, load - *quota);
  };
  const Host* best = nullptr;
  for (const Host& host : hosts_) {
    if (host.options.name == except) continue;
    const bool usable = host.state == State::up || (may_be_joining && host.state == State::joining);
    if (usable && (best == nullptr || rank(host) < rank(*best))) best = &host;
  }
  return best;
}

std::optional<std::string> HostMap::assigned_host(wire::Kind kind, int index) {
  if (is_local_) return "";
  if (are_pods()) {
    std::string own = pod_host(kind, index);
    return state_of(own) == State::up ? std::optional(std::move(own)) : std::nullopt;
  }
  auto known = assigned_hosts_.find({kind, index});
  if (known == assigned_hosts_.end()) {
    const Host* chosen = emptiest(kind, /*may_be_joining=*/true);
    if (chosen == nullptr) return std::nullopt;
    known = assigned_hosts_.emplace(std::pair(kind, index), chosen->options.name).first;
  }
  if (state_of(known->second) != State::up) return std::nullopt;
  return known->second;
}

std::string HostMap::any_host_for(wire::Kind kind, int index) {
  if (std::optional<std::string> own = assigned_host(kind, index)) return *own;
  const Host* other = emptiest(kind, /*may_be_joining=*/false);
  EDL_ASSERT(other != nullptr && !are_pods());
  // The move is recorded, so that it counts when the next process is placed.
  return assigned_hosts_[{kind, index}] = other->options.name;
}

// When a replica has replaced a lost server, the shard's new replica goes to the lost server's
// host, so that each host keeps its load.
std::optional<std::string> HostMap::host_for_replica(int shard, const std::string& servers_host) {
  if (is_local_) return "";
  if (are_pods()) {
    // A shard has two pods, and the replica takes the one that the server is not in.
    std::string own = spare_pod_host(shard, servers_host);
    return state_of(own) == State::up ? std::optional(std::move(own)) : std::nullopt;
  }
  for (const wire::Kind kind : {wire::SERVER, wire::REPLICA}) {
    const auto known = assigned_hosts_.find({kind, shard});
    if (known == assigned_hosts_.end() || known->second == servers_host) continue;
    if (state_of(known->second) == State::up) return known->second;
  }
  assigned_hosts_.erase({wire::REPLICA, shard});
  if (const Host* other = emptiest(wire::REPLICA, /*may_be_joining=*/false, servers_host)) {
    return assigned_hosts_[{wire::REPLICA, shard}] = other->options.name;
  }
  return state_of(servers_host) == State::up ? std::optional(servers_host) : std::nullopt;
}

}  // namespace edl
