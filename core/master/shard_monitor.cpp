#include "core/master/shard_monitor.h"

#include <algorithm>

namespace edl {

void ShardMonitor::update_peers(std::vector<NodeId> servers) {
  servers_ = std::move(servers);
  statuses_.resize(servers_.size());
  silences_.resize(servers_.size());
  send_probes();
}

std::optional<size_t> ShardMonitor::shard_of(NodeId node) const {
  const auto found = std::ranges::find(servers_, node);
  if (found == servers_.end()) return std::nullopt;
  return found - servers_.begin();
}

bool ShardMonitor::take_status(NodeId node, const wire::ShardStatus& status) {
  const std::optional<size_t> shard = shard_of(node);
  if (!shard || status.serial() <= statuses_[*shard].serial()) return false;
  const bool advanced = status.version() > statuses_[*shard].version();
  statuses_[*shard] = status;
  silences_[*shard].reset();
  return advanced;
}

void ShardMonitor::tick() {
  for (SilenceTimer& silence : silences_) silence.tick();
  send_probes();
}

void ShardMonitor::wake_at(int64_t position) {
  if (position == probe_.wake_at()) return;
  probe_.set_wake_at(position);
  send_probes();
}

void ShardMonitor::send_probes() {
  for (const NodeId server : servers_) {
    Message message;
    *message.header.mutable_probe() = probe_;
    outbox_.send(server, std::move(message));
  }
}

bool ShardMonitor::ready() const {
  return !statuses_.empty() && std::ranges::all_of(statuses_, &wire::ShardStatus::ready);
}

int64_t ShardMonitor::position() const {
  return std::ranges::min_element(statuses_, {}, &wire::ShardStatus::position)->position();
}

const wire::ShardStatus& ShardMonitor::slowest() const {
  return *std::ranges::min_element(statuses_, {}, &wire::ShardStatus::version);
}

std::vector<int64_t> ShardMonitor::table_rows() const {
  std::vector<int64_t> rows(tables_);
  for (const wire::ShardStatus& shard : statuses_) {
    for (int i = 0; i < std::min<int64_t>(shard.table_rows_size(), std::ssize(rows)); ++i) {
      rows[i] += shard.table_rows(i);
    }
  }
  return rows;
}

std::vector<NodeId> ShardMonitor::lost() const {
  std::vector<NodeId> lost;
  for (size_t shard = 0; shard < servers_.size(); ++shard) {
    if (silences_[shard].exceeds(timeout_)) lost.push_back(servers_[shard]);
  }
  return lost;
}

}  // namespace edl
