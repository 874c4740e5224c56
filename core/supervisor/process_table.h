#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/runtime/role.h"
#include "core/runtime/silence_timer.h"
#include "core/supervisor/host_map.h"

namespace edl {

/// The processes that the supervisor has started and not yet seen end, and the directory by which
/// they find each other.
class ProcessTable {
 public:
  ProcessTable(Outbox& outbox, HostMap& hosts) : outbox_(outbox), hosts_(hosts) {}

  struct Process {
    wire::Peer peer;
    Instant started{};
    SilenceTimer silence;
    bool retired = false;          // Killed on purpose.
    std::optional<NodeId> inside;  // For a shard under all-reduce: the worker that it lives in.
    wire::Kind started_as = wire::SUPERVISOR;  // A promoted replica keeps its log.
    bool is_filled = false;                    // For a replica: it could take its server's place.
    std::vector<uint64_t> silent_servers;      // For a worker: as its last heartbeat lists them.
  };

  /// Starts the master and the servers, or the workers that host the shards. `launch` holds the
  /// settings common to the generation.
  void begin_generation(wire::Launch launch, bool workers_host_shards);
  /// Starts and retires workers until those numbered below `count` run.
  void keep_workers(int count);
  /// Starts a replica for each shard that has none, or retires them all.
  void keep_replicas(bool wanted);
  /// Starts a master if the last one has ended. The new one takes over `inherited`, if set.
  void keep_master(const std::optional<wire::MasterState>& inherited);
  /// Holds back the start of the next process of that kind and index.
  void delay(wire::Kind kind, int index, Instant until) { delayed_[{kind, index}] = until; }

  /// The server that `node` is, or that lives in it. Null if there is none.
  [[nodiscard]] const Process* server_in(NodeId node) const;
  /// Makes the shard's replica its server. False if it has no filled replica.
  bool promote(int shard);
  [[nodiscard]] bool is_protected(int shard) const;
  /// A server and its replica cannot reach each other. Whether the server is the one that is cut
  /// off, since workers cannot reach it either.
  [[nodiscard]] bool is_server_cut_off(const Process& server, const Process& replica) const;

  void retire(NodeId node);
  void retire_all();
  void remove(NodeId node);

  void take_heartbeat(NodeId node, const wire::Heartbeat& heartbeat);
  void tick();

  /// Sends a changed directory to the processes that need it.
  void publish();

  [[nodiscard]] bool empty() const { return processes_.empty(); }
  [[nodiscard]] int shards() const { return launch_.shards(); }
  /// Null for a process that has ended or is retired.
  [[nodiscard]] const Process* find(NodeId node) const;
  /// Null unless such a process runs and is not retired.
  [[nodiscard]] const Process* live(wire::Kind kind, int index) const;
  /// The processes that have sent a heartbeat: the master, then the servers, replicas and workers.
  [[nodiscard]] std::vector<wire::Peer> reporting() const;
  /// Whether any process but the master is still on `host`. With `shards_only`, no worker counts.
  [[nodiscard]] bool uses(const std::string& host, bool shards_only) const;
  [[nodiscard]] NodeId master() const { return master_; }

  /// The master and the replicas that have timed out. So too servers, before their first heartbeat
  /// or, if `watches_servers`, after twice the timeout. The master watches servers and workers.
  [[nodiscard]] std::vector<NodeId> lost(Seconds timeout, bool watches_servers) const;

 private:
  Process& add_process(wire::Kind kind, int index, const std::string& host);
  wire::Launch& start(const Process& process);
  [[nodiscard]] bool is_delayed(wire::Kind kind, int index) const;
  void send_directory(const Process& process);

  Outbox& outbox_;
  HostMap& hosts_;
  wire::Launch launch_;
  std::map<NodeId, Process> processes_;
  uint64_t last_node_ = static_cast<uint64_t>(supervisor_node);
  NodeId master_{};
  std::map<std::pair<wire::Kind, int>, Instant> delayed_;

  wire::Directory for_workers_;  // Empty until the master and every server have an endpoint.
  wire::Directory for_others_;   // Also lists the workers and the replicas.
  bool changed_ = false;
};

}  // namespace edl
