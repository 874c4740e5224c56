#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/runtime/role.h"
#include "core/runtime/silence_timer.h"

namespace edl {

/// The master's view of the servers. It may lag behind them, but is never ahead.
class ShardMonitor {
 public:
  ShardMonitor(Outbox& outbox, Seconds timeout, size_t tables)
      : outbox_(outbox), timeout_(timeout), tables_(tables) {}

  /// A shard's server changes when its replica is promoted.
  void update_peers(std::vector<NodeId> servers);
  /// True when that shard has applied a step since its last status.
  bool take_status(NodeId node, const wire::ShardStatus& status);
  void tick();

  /// Asks each server to report as soon as it has applied every step below `position`.
  void wake_at(int64_t position);
  /// Tells the servers that the snapshot for checkpoint attempt `serial` is no longer needed.
  void release_snapshot(uint64_t serial) { probe_.set_snapshot_released(serial); }

  [[nodiscard]] const std::vector<NodeId>& servers() const { return servers_; }
  [[nodiscard]] std::optional<size_t> shard_of(NodeId node) const;
  [[nodiscard]] const std::vector<wire::ShardStatus>& statuses() const { return statuses_; }

  [[nodiscard]] bool ready() const;
  /// The first step that some shard has not applied. Requires `ready()`.
  [[nodiscard]] int64_t position() const;
  /// No shard has taken a push for this step or a later one. Requires `ready()`.
  [[nodiscard]] int64_t reach() const;
  /// The status of the shard that has applied the fewest steps. Requires `ready()`.
  [[nodiscard]] const wire::ShardStatus& slowest() const;

  /// The counts of each table, summed over the shards. The names are left empty.
  [[nodiscard]] std::vector<wire::TableSize> table_sizes() const;
  [[nodiscard]] std::vector<int64_t> table_rows() const;

  /// The servers that have been silent for longer than the timeout.
  [[nodiscard]] std::vector<NodeId> lost() const;

 private:
  void send_probes();

  Outbox& outbox_;
  Seconds timeout_;
  size_t tables_;
  std::vector<NodeId> servers_;
  std::vector<wire::ShardStatus> statuses_;
  std::vector<SilenceTimer> silences_;
  wire::Probe probe_;
};

}  // namespace edl
