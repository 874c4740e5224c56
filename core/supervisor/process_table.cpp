// The supervisor's table of a job's processes. It starts and retires (kills) them, and sends them
// the directory: the list of endpoints by which they find each other. A replica is a standby copy
// of a parameter server, and is "filled" once it holds that server's state. A "node" is a process's
// id. `Process::silence` measures the time since the process's last heartbeat, and its `heard()`
// says whether there has been any.
#include "core/supervisor/process_table.h"

#include <algorithm>
#include <tuple>

namespace edl {

// A generation is a set of processes that lasts until the model's shards must be loaded anew.
// `launch` is the template of each process's start-up message.
void ProcessTable::begin_generation(wire::Launch launch, bool workers_host_shards) {
  EDL_ASSERT(empty());
  launch_ = std::move(launch);
  workers_directory_.Clear();
  full_directory_.Clear();
  master_ = node_of(start(add_process(wire::MASTER, 0, "")).self());

  const wire::Kind holder = workers_host_shards ? wire::WORKER : wire::SERVER;
  // `hosts_` remembers the host of each process index. Indices beyond the last shard are dropped.
  hosts_.forget_hosts_from_index(holder, launch_.shards());
  hosts_.forget_hosts_from_index(wire::REPLICA, launch_.shards());
  for (int shard = 0; shard < launch_.shards(); ++shard) {
    const std::string host = hosts_.any_host_for(holder, shard);
    wire::Launch& started = start(add_process(holder, shard, host));
    if (!workers_host_shards) continue;
    // This server is a guest: it runs inside the worker's process.
    Process& guest = add_process(wire::SERVER, shard, host);
    guest.hosting_worker = node_of(started.self());
    *started.mutable_hosted_shard() = guest.peer;
  }
}

ProcessTable::Process& ProcessTable::add_process(wire::Kind kind, int index,
                                                 const std::string& host) {
  Process& process =
      processes_[NodeId{++last_node_}] = {.started = outbox_.now, .started_as = kind};
  process.peer.set_node(last_node_);
  process.peer.set_kind(kind);
  process.peer.set_index(index);
  process.peer.set_host(host);
  changed_ = true;
  return process;
}

wire::Launch& ProcessTable::start(const Process& process) {
  wire::Launch& launch = outbox_.effects.starts.emplace_back(launch_);
  *launch.mutable_self() = process.peer;
  return launch;
}

void ProcessTable::ensure_workers(int count) {
  hosts_.forget_hosts_from_index(wire::WORKER, count);
  std::vector<bool> running(count);
  for (const auto& [node, process] : processes_) {
    if (process.retired || process.peer.kind() != wire::WORKER) continue;
    const bool must_move = hosts_.state_of(process.peer.host()) == HostMap::State::leaving;
    if (process.peer.index() < count && (!must_move || server_in(node) != nullptr)) {
      running[process.peer.index()] = true;
    } else {
      retire(node);
    }
  }
  bool any_delayed = false;
  for (int index = 0; index < count; ++index) {
    if (running[index]) continue;
    if (is_delayed(wire::WORKER, index)) {
      any_delayed = true;
      continue;
    }
    const std::optional<std::string> host = hosts_.assigned_host(wire::WORKER, index);
    if (host) start(add_process(wire::WORKER, index, *host));
    running[index] = host.has_value();
  }
  // A lost host's workers wait for its return, since on other hosts they would only compete for
  // cores. But one worker must always run.
  const bool none_runs = std::ranges::find(running, true) == running.end();
  if (none_runs && !any_delayed && hosts_.any_up() && !hosts_.are_pods()) {
    start(add_process(wire::WORKER, 0, hosts_.any_host_for(wire::WORKER, 0)));
  }
}

void ProcessTable::ensure_replicas(bool wanted) {
  // Counts each shard's server and replicas. A retired process counts until it has ended, since a
  // new replica may need its memory and its port.
  std::vector<int> copies(shards());
  std::vector<std::string> server_hosts(shards());
  for (const auto& [node, process] : processes_) {
    const wire::Peer& peer = process.peer;
    if (peer.kind() != wire::SERVER && peer.kind() != wire::REPLICA) continue;
    ++copies[peer.index()];
    if (peer.kind() == wire::SERVER && !process.retired) server_hosts[peer.index()] = peer.host();
  }
  for (const auto& [node, process] : processes_) {
    const wire::Peer& peer = process.peer;
    if (peer.kind() != wire::REPLICA || process.retired) continue;
    // A replica must not share its server's host if another host is up.
    const bool must_part =
        peer.host() == server_hosts[peer.index()] && hosts_.count(HostMap::State::up) > 1;
    if (!wanted || must_part) retire(node);
  }
  for (int shard = 0; wanted && shard < shards(); ++shard) {
    if (copies[shard] > 1 || is_delayed(wire::REPLICA, shard)) continue;
    if (const auto host = hosts_.host_for_replica(shard, server_hosts[shard])) {
      start(add_process(wire::REPLICA, shard, *host));
    }
  }
}

// Two masters never run at once, so they never write to the run's folder at once. `inherited` is
// the state that the previous master last reported.
void ProcessTable::ensure_master(const std::optional<wire::MasterState>& inherited) {
  if (processes_.contains(master_) || is_delayed(wire::MASTER, 0)) return;
  wire::Launch& launch = start(add_process(wire::MASTER, 0, ""));
  if (inherited) *launch.mutable_inherited() = *inherited;
  master_ = node_of(launch.self());
}

// Whether the restart of that process is still being held back.
bool ProcessTable::is_delayed(wire::Kind kind, int index) const {
  const auto found = delayed_.find({kind, index});
  return found != delayed_.end() && outbox_.now < found->second;
}

const ProcessTable::Process* ProcessTable::live(wire::Kind kind, int index) const {
  for (const auto& [node, process] : processes_) {
    if (!process.retired && process.peer.kind() == kind && process.peer.index() == index) {
      return &process;
    }
  }
  return nullptr;
}

const ProcessTable::Process* ProcessTable::server_in(NodeId node) const {
  for (const auto& [own_node, process] : processes_) {
    const bool is_there = own_node == node || process.hosting_worker == node;
    if (is_there && process.peer.kind() == wire::SERVER) return &process;
  }
  return nullptr;
}

bool ProcessTable::has_filled_replica(int shard) const {
  const Process* replica = live(wire::REPLICA, shard);
  return replica != nullptr && replica->has_server_state;
}

bool ProcessTable::is_server_cut_off(const Process& server, const Process& replica) const {
  return std::ranges::any_of(processes_, [&](const auto& entry) {
    const Process& worker = entry.second;
    // A worker on the replica's host proves nothing, unless the server is there too: it would also
    // fail to reach the server if the replica's host were the one cut off.
    const bool is_witness =
        worker.peer.host() != replica.peer.host() || worker.peer.host() == server.peer.host();
    return is_witness && !worker.retired &&
           std::ranges::count(worker.silent_servers, server.peer.node()) > 0;
  });
}

bool ProcessTable::promote(int shard) {
  if (!has_filled_replica(shard)) return false;
  processes_.at(node_of(live(wire::REPLICA, shard)->peer)).peer.set_kind(wire::SERVER);
  changed_ = true;
  return true;
}

void ProcessTable::retire(NodeId node) {
  Process& process = processes_.at(node);
  if (std::exchange(process.retired, true) || process.hosting_worker) return;
  outbox_.effects.kills.push_back(node);
  for (auto& [guest_node, guest] : processes_) guest.retired |= guest.hosting_worker == node;
  changed_ |= process.peer.kind() != wire::WORKER;
}

void ProcessTable::remove(NodeId node) {
  std::erase_if(processes_, [&](const auto& entry) { return entry.second.hosting_worker == node; });
  processes_.erase(node);
  changed_ = true;
}

bool ProcessTable::has_process_on(const std::string& host, bool shards_only) const {
  return std::ranges::any_of(processes_, [&](const auto& entry) {
    const wire::Peer& peer = entry.second.peer;
    const bool counts =
        peer.kind() != wire::MASTER && (!shards_only || peer.kind() != wire::WORKER);
    return counts && peer.host() == host;
  });
}

void ProcessTable::retire_all() {
  for (const auto& [node, process] : processes_) retire(node);
}

const ProcessTable::Process* ProcessTable::find(NodeId node) const {
  const auto found = processes_.find(node);
  return found == processes_.end() || found->second.retired ? nullptr : &found->second;
}

void ProcessTable::take_heartbeat(NodeId node, const wire::Heartbeat& heartbeat) {
  Process& process = processes_.at(node);
  if (!process.silence.heard()) {
    process.peer.set_endpoint(heartbeat.self().endpoint());
    process.peer.set_host(heartbeat.self().host());
    process.peer.set_pid(heartbeat.self().pid());
    changed_ |= process.peer.kind() != wire::WORKER;
  }
  process.silence.reset();
  process.silent_servers.assign(heartbeat.silent_servers().begin(),
                                heartbeat.silent_servers().end());
  const auto replica = processes_.find(NodeId{heartbeat.filled_replica()});
  if (replica != processes_.end()) replica->second.has_server_state = true;
  const wire::Directory& latest =
      process.peer.kind() == wire::WORKER ? workers_directory_ : full_directory_;
  if (heartbeat.directory_revision() < latest.revision()) send_directory(process);
}

void ProcessTable::tick() {
  for (auto& [node, process] : processes_) {
    process.silence.tick();
    // Repeats the kill of a process that has never sent a heartbeat. Kills are carried out before
    // starts, so a kill that was ordered together with the process's start had no effect.
    if (process.retired && !process.hosting_worker && !process.silence.heard()) {
      outbox_.effects.kills.push_back(node);
    }
  }
}

void ProcessTable::publish_endpoints() {
  if (!std::exchange(changed_, false)) return;
  wire::Directory minimal;  // The workers' directory, whose peers are the master and the servers.
  wire::Directory all;
  // A retired process stays listed, as `ending`, until it has ended. Once it is unlisted, its peers
  // reuse the shared memory that they lent to it, so it must no longer be reading that memory.
  for (const auto& [node, process] : processes_) {
    const wire::Peer& peer = process.peer;
    if (peer.kind() == wire::WORKER) {
      *all.add_peers() = peer;
    } else if (process.retired) {
      all.add_ending(peer.node());
      if (peer.kind() == wire::SERVER) minimal.add_ending(peer.node());
    } else if (process.silence.heard()) {
      *all.add_peers() = peer;
      if (peer.kind() != wire::REPLICA) *minimal.add_peers() = peer;
    }
  }
  if (minimal.peers_size() < 1 + launch_.shards()) return;

  minimal.set_revision(workers_directory_.revision());
  const bool concerns_workers =
      minimal.SerializeAsString() != workers_directory_.SerializeAsString();
  if (concerns_workers) minimal.set_revision(minimal.revision() + 1);
  all.set_revision(full_directory_.revision() + 1);
  workers_directory_ = std::move(minimal);
  full_directory_ = std::move(all);
  for (const auto& [node, process] : processes_) {
    const bool concerned = concerns_workers || process.peer.kind() != wire::WORKER;
    if (concerned && !process.retired && process.silence.heard()) send_directory(process);
  }
}

void ProcessTable::send_directory(const Process& process) {
  Message message;
  *message.header.mutable_directory() =
      process.peer.kind() == wire::WORKER ? workers_directory_ : full_directory_;
  outbox_.send(node_of(process.peer), std::move(message));
}

std::vector<wire::Peer> ProcessTable::peers_with_heartbeat() const {
  std::vector<wire::Peer> peers;
  for (const auto& [node, process] : processes_) {
    if (!process.retired && !process.hosting_worker && process.silence.heard()) {
      peers.push_back(process.peer);
    }
  }
  std::ranges::sort(peers, {}, [](const wire::Peer& peer) {
    return std::tuple(peer.kind() == wire::WORKER, peer.kind(), peer.index());
  });
  return peers;
}

// The processes that have been silent for too long. The master watches the workers and the running
// servers, so such a server counts here only if `watches_servers`, and after twice the timeout.
std::vector<NodeId> ProcessTable::lost(Seconds timeout, bool watches_servers) const {
  std::vector<NodeId> lost;
  for (const auto& [node, process] : processes_) {
    const bool is_serving = process.peer.kind() == wire::SERVER && process.silence.heard();
    if (process.retired || process.peer.kind() == wire::WORKER) continue;
    if (is_serving && !watches_servers) continue;
    if (process.silence.exceeds(is_serving ? 2 * timeout : timeout)) lost.push_back(node);
  }
  return lost;
}

}  // namespace edl
