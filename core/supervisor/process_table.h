#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/runtime/role.h"
#include "core/runtime/silence_timer.h"
#include "core/supervisor/host_map.h"

namespace edl {

/// The processes that the supervisor has started and not yet seen end, and the directory (the list
/// of their endpoints) by which they find each other. A server is a parameter server, which holds
/// one shard of the weights. A replica is a standby copy of a server, and is "filled" once it has
/// that server's state. To retire a process is to kill it on purpose.
class ProcessTable {
 public:
  ProcessTable(Outbox& outbox, HostMap& hosts) : outbox_(outbox), hosts_(hosts) {}

  struct Process {
    wire::Peer peer;
    Instant started{};
    SilenceTimer silence;  // The time since its last heartbeat.
    bool retired = false;
    /// For a server under all-reduce: the worker that it runs in.
    std::optional<NodeId> hosting_worker;
    /// The kind that names the process's log file, even after a replica is promoted to server.
    wire::Kind started_as = wire::SUPERVISOR;
    bool has_server_state = false;  // For a replica: it is filled.
    /// For a worker: the servers that have stopped answering it, according to its last heartbeat.
    std::vector<uint64_t> silent_servers;
  };

  /// Starts the master and the servers, or the workers that host the shards. A generation is a
  /// stretch of the run that lasts until the shards must be reloaded, as in a rollback to a
  /// checkpoint. `launch` holds the settings that its processes share.
  void begin_generation(wire::Launch launch, bool workers_host_shards);
  /// Starts and retires workers so that those numbered below `count` are running.
  void ensure_workers(int count);
  /// Starts a replica for each shard that has none, or retires them all.
  void ensure_replicas(bool wanted);
  /// Starts a master if the last one has ended. `inherited` is the last one's state, if known.
  void ensure_master(const std::optional<wire::MasterState>& inherited);
  /// Holds back the start of the next process of that kind and index.
  void delay(wire::Kind kind, int index, Instant until) { delayed_[{kind, index}] = until; }

  /// The server that `node` is, or that lives in it. Null if there is none.
  [[nodiscard]] const Process* server_in(NodeId node) const;
  /// Makes the shard's replica its server. False if it has no filled replica.
  bool promote(int shard);
  [[nodiscard]] bool has_filled_replica(int shard) const;
  /// For a server and its replica that cannot reach each other: whether the server is the one that
  /// is cut off, judged by whether a worker cannot reach it either.
  [[nodiscard]] bool is_server_cut_off(const Process& server, const Process& replica) const;

  void retire(NodeId node);
  void retire_all();
  void remove(NodeId node);

  void take_heartbeat(NodeId node, const wire::Heartbeat& heartbeat);
  /// Called periodically. Advances the silence timers, and kills again each retired process that
  /// has sent no heartbeat, since the first kill may have come before it started.
  void tick();

  /// Sends a changed directory to the processes that need it.
  void publish_endpoints();

  [[nodiscard]] bool empty() const { return processes_.empty(); }
  [[nodiscard]] int shards() const { return launch_.shards(); }
  /// Null for a process that has ended or is retired.
  [[nodiscard]] const Process* find(NodeId node) const;
  /// Null unless such a process runs and is not retired.
  [[nodiscard]] const Process* live(wire::Kind kind, int index) const;
  /// The processes that have sent a heartbeat: the master, then the servers, replicas and workers.
  [[nodiscard]] std::vector<wire::Peer> peers_with_heartbeat() const;
  /// Whether any process but the master is still on `host`. With `shards_only`, no worker counts.
  [[nodiscard]] bool has_process_on(const std::string& host, bool shards_only) const;
  [[nodiscard]] NodeId master() const { return master_; }

  /// The master, replicas and servers that have been silent for `timeout`. It is the master that
  /// watches workers, and servers that have sent a heartbeat. So such a server counts here only if
  /// `watches_servers`, and only after twice the timeout.
  [[nodiscard]] std::vector<NodeId> lost(Seconds timeout, bool watches_servers) const;

 private:
  Process& add_process(wire::Kind kind, int index, const std::string& host);
  /// Orders the process's start. Returns its settings, which may still be changed.
  wire::Launch& start(const Process& process);
  [[nodiscard]] bool is_delayed(wire::Kind kind, int index) const;
  void send_directory(const Process& process);

  Outbox& outbox_;  // Collects the messages to send, and the orders to start and kill processes.
  HostMap& hosts_;
  wire::Launch launch_;
  std::map<NodeId, Process> processes_;
  uint64_t last_node_ = static_cast<uint64_t>(supervisor_node);
  NodeId master_{};
  std::map<std::pair<wire::Kind, int>, Instant> delayed_;  // The earliest start, by kind and index.

  /// What workers are sent: the master and the servers. Empty until all have an endpoint.
  wire::Directory workers_directory_;
  wire::Directory full_directory_;  // Also lists the workers and the replicas.
  bool changed_ = false;            // Whether the directories are out of date.
};

}  // namespace edl
