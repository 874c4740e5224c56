// The base class of a job's roles. A role is the event-driven logic of a master, a parameter server
// or a worker. The supervisor is the process that starts the roles and watches their heartbeats.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/blob.h"
#include "core/base/file_system.h"
#include "core/base/logger.h"
#include "core/job/plan.h"
#include "core/protocol/shard_map.h"
#include "core/runtime/role.h"

namespace edl {

/// Sizes that simulation tests shrink, so that a tiny model takes the code paths of a large one.
struct BufferSizes {
  int64_t block_floats = default_block_floats;  // The unit in which dense weights are sharded.
  /// The smallest piece of a gradient that a worker sends while its backward pass still runs.
  int64_t part_floats = int64_t{1} << 18;
  /// The limit on gradients that a shard buffers because they arrived out of order.
  int64_t waiting_bytes = int64_t{1} << 29;
  /// The limit on scores that an evaluation sorts in memory. Any more spill to disk.
  int64_t sort_memory_bytes = int64_t{1} << 27;
  /// The limit on data in flight from a parameter server to its replica.
  int64_t replica_in_flight_bytes = int64_t{1} << 23;
};

/// The resources that a process provides to its role.
struct RuntimeContext {
  const Plan& plan;
  FileSystem& files;
  Allocator& allocator;
  Logger& log;
  int64_t machine_bytes = 0;  // The host's usable memory, or 0 if unknown.
  int64_t machine_cores = 1;  // The host's usable cores.
  BufferSizes sizes;
  double (*clock)() = nullptr;  // Gives seconds since 1970. Null unless the job is profiled.
  /// Where the master spills scores that do not fit in memory. The string must outlive the role.
  std::string_view scratch_folder;
};

/// A role that the supervisor started. It sends heartbeats and keeps the directory: the
/// supervisor's list of the job's live processes. After a failure it only reports that failure.
class SupervisedRole : public Role {
 public:
  SupervisedRole(wire::Launch launch, const RuntimeContext& runtime);

 protected:
  virtual void handle_start() = 0;
  virtual void handle_tick() = 0;
  virtual void handle_message(Message message) = 0;
  /// Called when the directory arrives, and whenever it changes.
  virtual void update_peers(const std::vector<NodeId>& departed) = 0;
  /// Adds the role's own fields to a heartbeat that is about to be sent.
  virtual void fill_in(wire::Heartbeat& /*heartbeat*/) const {}

  /// The start-up settings that the supervisor gave this process.
  [[nodiscard]] const wire::Launch& launch() const { return launch_; }
  [[nodiscard]] const RuntimeContext& runtime() const { return runtime_; }
  [[nodiscard]] const Plan& plan() const { return runtime_.plan; }
  [[nodiscard]] const ShardMap& shard_map() const { return shard_map_; }

  /// The live processes of one kind, by index.
  [[nodiscard]] std::vector<wire::Peer> peers(wire::Kind kind) const;
  [[nodiscard]] std::vector<NodeId> nodes(wire::Kind kind) const;
  /// The host of each live worker. In a job on one host, every name is empty.
  [[nodiscard]] std::map<NodeId, std::string> worker_hosts() const;
  /// For each shard, whether its server is on this host.
  [[nodiscard]] std::vector<bool> servers_on_this_host() const;
  /// Connects to each process of this kind that this role is not connected to yet.
  void connect_to(wire::Kind kind);
  void connect_to(const wire::Peer& peer);
  void send_heartbeat();

 private:
  void on_start() final;
  void on_tick() final;
  void on_message(Message message) final;
  void on_failure(const wire::Failure& failure) final;

  void adopt(const wire::Directory& directory);

  wire::Launch launch_;
  RuntimeContext runtime_;
  ShardMap shard_map_;
  wire::Directory directory_;
  std::set<NodeId> connected_;
  std::optional<wire::Failure> failure_;
  int64_t ticks_ = 0;
};

}  // namespace edl
