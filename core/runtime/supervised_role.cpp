#include "core/runtime/supervised_role.h"

#include <algorithm>
#include <set>

namespace edl {
namespace {

constexpr int64_t ticks_per_heartbeat = 5;

}  // namespace

SupervisedRole::SupervisedRole(wire::Launch launch, const RoleContext& runtime)
    : Role(Outbox(launch.run(), launch.generation(), node_of(launch.self()))),
      launch_(std::move(launch)),
      runtime_(runtime),
      shard_map_(runtime.plan.model.layout().size, launch_.shards(), runtime.sizes.block_floats) {}

std::vector<NodeId> SupervisedRole::nodes(wire::Kind kind) const {
  std::vector<NodeId> found;
  for (const wire::Peer& peer : directory_.peers()) {
    if (peer.kind() == kind) found.push_back(node_of(peer));
  }
  return found;
}

std::map<NodeId, std::string> SupervisedRole::worker_hosts() const {
  std::map<NodeId, std::string> hosts;
  for (const wire::Peer& peer : directory_.peers()) {
    if (peer.kind() != wire::WORKER) continue;
    hosts[node_of(peer)] = plan().job.cluster.is_local() ? "" : peer.host();
  }
  return hosts;
}

std::vector<bool> SupervisedRole::servers_nearby() const {
  std::vector<bool> nearby;
  for (const wire::Peer& peer : directory_.peers()) {
    if (peer.kind() == wire::SERVER) nearby.push_back(peer.host() == launch_.self().host());
  }
  return nearby;
}

void SupervisedRole::connect_to(wire::Kind kind) {
  for (const wire::Peer& peer : directory_.peers()) {
    if (peer.kind() == kind) outbox().effects.connects.push_back(peer);
  }
}

void SupervisedRole::on_start() {
  outbox().effects.connects.push_back(launch_.supervisor());
  send_heartbeat();
  handle_start();
}

void SupervisedRole::on_tick() {
  const bool urgent = failure_ || directory_.revision() == 0;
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
  if (failure_) *heartbeat.mutable_failure() = *failure_;
  outbox().send(supervisor_node, std::move(message));
}

void SupervisedRole::adopt(const wire::Directory& directory) {
  const auto count = [&](wire::Kind kind) {
    return std::ranges::count(directory.peers(), kind, &wire::Peer::kind);
  };
  const bool whole = count(wire::MASTER) == 1 && count(wire::SERVER) == launch_.shards();
  if (!whole || directory.revision() <= directory_.revision()) return;

  std::set<NodeId> live;
  for (const wire::Peer& peer : directory.peers()) live.insert(node_of(peer));
  std::vector<NodeId> departed;
  for (const wire::Peer& peer : directory_.peers()) {
    if (!live.contains(node_of(peer))) departed.push_back(node_of(peer));
  }
  for (const NodeId node : departed) outbox().effects.disconnects.push_back(node);
  directory_ = directory;
  update_peers(departed);
}

}  // namespace edl
