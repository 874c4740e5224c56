#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/runtime/role.h"
#include "core/runtime/silence_timer.h"

namespace edl {

/// Polls the parameter servers on the master's behalf, and keeps each shard's latest status. A
/// status may understate a shard's progress, but never overstates it.
class ShardMonitor {
 public:
  ShardMonitor(Outbox& outbox, Seconds timeout, size_t tables)
      : outbox_(outbox), timeout_(timeout), tables_(tables) {}

  /// Sets each shard's server, which changes when the shard's standby replica is promoted.
  void update_peers(std::vector<NodeId> servers);
  /// Records the status from server `node`. True if its shard has applied more steps.
  bool take_status(NodeId node, const wire::ShardStatus& status);
  /// Asks every server for its status, and advances the timer of how long each has been silent.
  void tick();

  /// Asks each server to report as soon as it has applied every step below `position`.
  void wake_at(int64_t position);
  /// Tells the servers that they may drop the snapshots of their shards that they took for a
  /// checkpoint. `serial` is the number of that attempt to write a checkpoint.
  void release_snapshot(uint64_t serial) { probe_.set_snapshot_released(serial); }

  [[nodiscard]] const std::vector<NodeId>& servers() const { return servers_; }
  [[nodiscard]] std::optional<size_t> shard_of(NodeId node) const;
  [[nodiscard]] const std::vector<wire::ShardStatus>& statuses() const { return statuses_; }

  /// Whether every server has reported that its shard is loaded.
  [[nodiscard]] bool ready() const;
  /// The lowest step that some shard has not applied (later ones may be). Requires `ready()`.
  [[nodiscard]] int64_t position() const;
  /// One past the highest step for which any shard has received a gradient. Requires `ready()`.
  [[nodiscard]] int64_t received_end() const;
  /// The status of the shard that has applied the fewest steps. Requires `ready()`.
  [[nodiscard]] const wire::ShardStatus& slowest() const;

  /// Each embedding table's row counts, summed over the shards. The tables' names are left empty.
  [[nodiscard]] std::vector<wire::TableSize> table_sizes() const;
  [[nodiscard]] std::vector<int64_t> table_rows() const;

  /// The servers that have been silent for longer than the timeout.
  [[nodiscard]] std::vector<NodeId> lost() const;

 private:
  void send_probes();

  Outbox& outbox_;
  Seconds timeout_;
  size_t tables_;  // The number of embedding tables.
  std::vector<NodeId> servers_;
  std::vector<wire::ShardStatus> statuses_;
  std::vector<SilenceTimer> silences_;
  wire::Probe probe_;  // The request for a status, which every server is sent on each tick.
};

}  // namespace edl
