// The master sends each parameter server probes (requests for a status), and keeps the latest
// status of each shard of the model. A shard's version is the number of steps that it has applied,
// and its position is its first unapplied step. They differ if steps arrive out of order.
#include "core/master/shard_monitor.h"

#include <algorithm>

#include "core/base/mapped.h"

namespace edl {

void ShardMonitor::update_peers(std::vector<NodeId> servers) {
  if (servers == servers_) return;
  for (size_t shard = 0; shard < servers_.size(); ++shard) {
    if (servers[shard] == servers_[shard]) continue;
    // A replica has replaced the shard's server. The old server's last status still holds, except
    // for its `serial` (each server numbers its own statuses) and its report of a finished save.
    statuses_[shard].clear_serial();
    statuses_[shard].clear_snapshot_saved();
    silences_[shard].reset();
  }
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

// Ignores a status that arrives out of order. True if the shard's version has risen.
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

// Asks each server to report as soon as it has applied every step below `position`.
void ShardMonitor::wake_at(int64_t position) {
  if (position == probe_.wake_at()) return;
  probe_.set_wake_at(position);
  send_probes();
}

void ShardMonitor::send_probes() {
  if (ready()) probe_.set_position(position());
  for (const NodeId server : servers_) {
    Message message;
    *message.header.mutable_probe() = probe_;
    outbox_.send(server, std::move(message));
  }
}

bool ShardMonitor::ready() const {
  return !statuses_.empty() && std::ranges::all_of(statuses_, &wire::ShardStatus::ready);
}

// The first step that some shard has not applied.
int64_t ShardMonitor::position() const {
  return std::ranges::min_element(statuses_, {}, &wire::ShardStatus::position)->position();
}

// A shard's `reach` is one past the highest step for which it has accepted a gradient.
int64_t ShardMonitor::received_end() const {
  return std::ranges::max_element(statuses_, {}, &wire::ShardStatus::reach)->reach();
}

const wire::ShardStatus& ShardMonitor::slowest() const {
  return *std::ranges::min_element(statuses_, {}, &wire::ShardStatus::version);
}

std::vector<wire::TableSize> ShardMonitor::table_sizes() const {
  std::vector<wire::TableSize> sizes(tables_);  // One for each embedding table.
  for (int table = 0; table < std::ssize(sizes); ++table) {
    const auto count_in = [table](const auto& counts) {
      return table < counts.size() ? counts[table] : 0;
    };
    wire::TableSize& size = sizes[table];
    for (const wire::ShardStatus& shard : statuses_) {
      size.set_rows(size.rows() + count_in(shard.table_rows()));
      // Waiting ids have not yet occurred often enough to get an embedding row.
      size.set_waiting(size.waiting() + count_in(shard.table_waiting()));
      // Expired rows were dropped after going too many steps without an update.
      size.set_expired(size.expired() + count_in(shard.table_expired()));
    }
  }
  return sizes;
}

std::vector<int64_t> ShardMonitor::table_rows() const {
  return mapped(table_sizes(), &wire::TableSize::rows);
}

std::vector<NodeId> ShardMonitor::lost() const {
  std::vector<NodeId> lost;
  for (size_t shard = 0; shard < servers_.size(); ++shard) {
    if (silences_[shard].exceeds(timeout_)) lost.push_back(servers_[shard]);
  }
  return lost;
}

}  // namespace edl
