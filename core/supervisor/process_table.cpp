#include "core/supervisor/process_table.h"

#include <algorithm>

namespace edl {

void ProcessTable::begin_generation(wire::Launch launch, bool workers_host_shards) {
  EDL_ASSERT(empty());
  launch_ = std::move(launch);
  for_workers_.Clear();
  for_others_.Clear();
  master_ = node_of(start(add_process(wire::MASTER, 0, "")).self());

  const wire::Kind holder = workers_host_shards ? wire::WORKER : wire::SERVER;
  hosts_.keep_only(holder, launch_.shards());
  for (int shard = 0; shard < launch_.shards(); ++shard) {
    const std::string host = hosts_.any_host_for(holder, shard);
    wire::Launch& started = start(add_process(holder, shard, host));
    if (!workers_host_shards) continue;
    Process& guest = add_process(wire::SERVER, shard, host);
    guest.inside = node_of(started.self());
    *started.mutable_hosted_shard() = guest.peer;
  }
}

ProcessTable::Process& ProcessTable::add_process(wire::Kind kind, int index,
                                                 const std::string& host) {
  Process& process = processes_[NodeId{++last_node_}] = {.started = outbox_.now};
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

void ProcessTable::keep_workers(int count) {
  hosts_.keep_only(wire::WORKER, count);
  std::vector<bool> running(count);
  for (const auto& [node, process] : processes_) {
    if (process.retired || process.peer.kind() != wire::WORKER) continue;
    const bool must_move = hosts_.state_of(process.peer.host()) == HostMap::State::leaving;
    if (process.peer.index() < count && !must_move) {
      running[process.peer.index()] = true;
    } else {
      retire(node);
    }
  }
  std::erase_if(delayed_, [&](const auto& entry) { return entry.second <= outbox_.now; });
  for (int index = 0; index < count; ++index) {
    if (running[index] || delayed_.contains(index)) continue;
    const std::optional<std::string> host = hosts_.assigned_host(wire::WORKER, index);
    if (host) start(add_process(wire::WORKER, index, *host));
    running[index] = host.has_value();
  }
  // A lost host's workers wait for its return, since on other hosts they would only compete for
  // cores. But one worker must always run.
  const bool none_runs = std::ranges::find(running, true) == running.end();
  if (none_runs && delayed_.empty() && hosts_.any_up()) {
    start(add_process(wire::WORKER, 0, hosts_.any_host_for(wire::WORKER, 0)));
  }
}

void ProcessTable::retire(NodeId node) {
  Process& process = processes_.at(node);
  if (!std::exchange(process.retired, true) && !process.inside) {
    outbox_.effects.kills.push_back(node);
  }
}

void ProcessTable::remove(NodeId node) {
  std::erase_if(processes_, [&](const auto& entry) { return entry.second.inside == node; });
  processes_.erase(node);
  changed_ = true;
}

bool ProcessTable::uses(const std::string& host, bool shards_only) const {
  return std::ranges::any_of(processes_, [&](const auto& entry) {
    const wire::Peer& peer = entry.second.peer;
    const bool counts = shards_only ? peer.kind() == wire::SERVER : peer.kind() != wire::MASTER;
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
  const wire::Directory& due = process.peer.kind() == wire::WORKER ? for_workers_ : for_others_;
  if (heartbeat.directory_revision() < due.revision()) send_directory(process);
}

void ProcessTable::tick() {
  for (auto& [node, process] : processes_) {
    process.silence.tick();
    // Kills are carried out before starts, so a kill ordered together with the start had no effect.
    if (process.retired && !process.inside && !process.silence.heard()) {
      outbox_.effects.kills.push_back(node);
    }
  }
}

void ProcessTable::publish() {
  if (!std::exchange(changed_, false)) return;
  wire::Directory core;
  wire::Directory all;
  for (const auto& [node, process] : processes_) {
    // A retired worker stays listed until it has ended. Servers reuse the shared memory that they
    // lent to an unlisted worker, which must not still be reading it.
    *all.add_peers() = process.peer;
    if (process.peer.kind() != wire::WORKER && process.silence.heard()) {
      *core.add_peers() = process.peer;
    }
  }
  if (core.peers_size() < 1 + launch_.shards()) return;

  const bool is_first = for_workers_.revision() == 0;
  core.set_revision(1);
  all.set_revision(for_others_.revision() + 1);
  for_workers_ = std::move(core);
  for_others_ = std::move(all);
  for (const auto& [node, process] : processes_) {
    const bool concerned = is_first || process.peer.kind() != wire::WORKER;
    if (concerned && !process.retired && process.silence.heard()) send_directory(process);
  }
}

void ProcessTable::send_directory(const Process& process) {
  Message message;
  *message.header.mutable_directory() =
      process.peer.kind() == wire::WORKER ? for_workers_ : for_others_;
  outbox_.send(node_of(process.peer), std::move(message));
}

std::vector<wire::Peer> ProcessTable::reporting() const {
  std::vector<wire::Peer> peers;
  for (const auto& [node, process] : processes_) {
    if (!process.retired && !process.inside && process.silence.heard()) {
      peers.push_back(process.peer);
    }
  }
  std::ranges::sort(peers, {},
                    [](const wire::Peer& peer) { return std::pair(peer.kind(), peer.index()); });
  return peers;
}

std::vector<NodeId> ProcessTable::lost(Seconds timeout) const {
  std::vector<NodeId> lost;
  for (const auto& [node, process] : processes_) {
    const bool watched =
        node == master_ || (process.peer.kind() == wire::SERVER && !process.silence.heard());
    if (watched && !process.retired && process.silence.exceeds(timeout)) lost.push_back(node);
  }
  return lost;
}

}  // namespace edl
