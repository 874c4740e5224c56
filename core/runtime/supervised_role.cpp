// What the roles (master, parameter server and worker) have in common. Each sends heartbeats to the
// supervisor process that started it, and keeps the directory: the supervisor's list of the job's
// live processes. `launch_` has the start-up settings that the supervisor gave this process. A role
// does no networking: it leaves messages and other `effects` in its outbox for the event loop.
#include "core/runtime/supervised_role.h"

#include <algorithm>
#include <set>

#include "core/base/mapped.h"

namespace edl {
namespace {

constexpr int64_t ticks_per_heartbeat = 5;

std::set<NodeId> listed_nodes(const wire::Directory& directory) {
  std::set<NodeId> listed;
  for (const wire::Peer& peer : directory.peers()) listed.insert(node_of(peer));
  // The supervisor is killing the `ending` processes, but they may still be reading shared memory.
  for (const uint64_t node : directory.ending()) listed.insert(NodeId{node});
  return listed;
}

}  // namespace

// The outbox marks each message with the id of this run of the job and with the generation, which
// rises whenever the job starts again from a checkpoint. A shard is one parameter server's part of
// the weights.
SupervisedRole::SupervisedRole(wire::Launch launch, const RuntimeContext& runtime)
    : Role(Outbox(launch.run(), launch.generation(), node_of(launch.self()))),
      launch_(std::move(launch)),
      runtime_(runtime),
      shard_map_(runtime.plan.model.layout().size, launch_.shards(), runtime.sizes.block_floats) {}

std::vector<wire::Peer> SupervisedRole::peers(wire::Kind kind) const {
  std::vector<wire::Peer> found;
  for (const wire::Peer& peer : directory_.peers()) {
    if (peer.kind() == kind) found.push_back(peer);
  }
  std::ranges::sort(found, {}, &wire::Peer::index);
  return found;
}

std::vector<NodeId> SupervisedRole::nodes(wire::Kind kind) const {
  return mapped(peers(kind), node_of);
}

std::map<NodeId, std::string> SupervisedRole::worker_hosts() const {
  std::map<NodeId, std::string> hosts;
  for (const wire::Peer& peer : directory_.peers()) {
    if (peer.kind() != wire::WORKER) continue;
    hosts[node_of(peer)] = plan().job.cluster.is_local() ? "" : peer.host();
  }
  return hosts;
}

std::vector<bool> SupervisedRole::servers_on_this_host() const {
  return mapped(peers(wire::SERVER),
                [&](const wire::Peer& peer) { return peer.host() == launch_.self().host(); });
}

void SupervisedRole::connect_to(wire::Kind kind) {
  for (const wire::Peer& peer : directory_.peers()) {
    if (peer.kind() == kind) connect_to(peer);
  }
}

void SupervisedRole::connect_to(const wire::Peer& peer) {
  if (connected_.insert(node_of(peer)).second) outbox().effects.connects.push_back(peer);
}

void SupervisedRole::on_start() {
  outbox().effects.connects.push_back(launch_.supervisor());
  send_heartbeat();
  handle_start();
}

void SupervisedRole::on_tick() {
  const bool awaits_first_directory = directory_.revision() == 0;
  const bool urgent = failure_ || awaits_first_directory;
  if (++ticks_ % ticks_per_heartbeat == 0 || urgent) send_heartbeat();
  if (!failure_) handle_tick();
}

void SupervisedRole::on_message(Message message) {
  if (failure_) return;
  if (message.header.has_directory()) {
    adopt(message.header.directory());
  } else {
    handle_message(std::move(message));
  }
}

void SupervisedRole::on_failure(const wire::Failure& failure) {
  if (failure_) return;
  failure_ = failure;
  runtime_.log.error(failure.message());
  send_heartbeat();
}

void SupervisedRole::send_heartbeat() {
  Message message;
  wire::Heartbeat& heartbeat = *message.header.mutable_heartbeat();
  *heartbeat.mutable_self() = launch_.self();
  heartbeat.set_directory_revision(directory_.revision());
  fill_in(heartbeat);  // The subclass adds its own fields.
  if (failure_) *heartbeat.mutable_failure() = *failure_;
  outbox().send(supervisor_node, std::move(message));
}

void SupervisedRole::adopt(const wire::Directory& directory) {
  const auto count = [&](wire::Kind kind) {
    return std::ranges::count(directory.peers(), kind, &wire::Peer::kind);
  };
  const bool is_complete = count(wire::MASTER) == 1 && count(wire::SERVER) == launch_.shards();
  if (!is_complete || directory.revision() <= directory_.revision()) return;

  const std::set<NodeId> listed = listed_nodes(directory);
  std::vector<NodeId> departed;
  for (const NodeId node : listed_nodes(directory_)) {
    if (listed.contains(node)) continue;
    departed.push_back(node);
    connected_.erase(node);
    outbox().effects.disconnects.push_back(node);
  }
  directory_ = directory;
  update_peers(departed);
}

}  // namespace edl
