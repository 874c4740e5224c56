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
  };

  /// Starts the master and the servers, or the workers that host the shards. `launch` holds the
  /// settings common to the generation.
  void begin_generation(wire::Launch launch, bool workers_host_shards);
  /// Starts and retires workers until those numbered below `count` run.
  void keep_workers(int count);
  void delay_worker(int index, Instant until) { delayed_[index] = until; }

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
  /// The processes that have sent a heartbeat: the master, the servers, then the workers, by index.
  [[nodiscard]] std::vector<wire::Peer> reporting() const;
  /// Whether a server or a worker is still on `host`. With `shards_only`, only servers count.
  [[nodiscard]] bool uses(const std::string& host, bool shards_only) const;
  [[nodiscard]] NodeId master() const { return master_; }

  /// The master if it has timed out, and servers that timed out before their first heartbeat. The
  /// master watches all other processes.
  [[nodiscard]] std::vector<NodeId> lost(Seconds timeout) const;

 private:
  Process& add_process(wire::Kind kind, int index, const std::string& host);
  wire::Launch& start(const Process& process);
  void send_directory(const Process& process);

  Outbox& outbox_;
  HostMap& hosts_;
  wire::Launch launch_;
  std::map<NodeId, Process> processes_;
  uint64_t last_node_ = static_cast<uint64_t>(supervisor_node);
  NodeId master_{};
  std::map<int, Instant> delayed_;

  wire::Directory for_workers_;  // Empty until the master and every server have an endpoint.
  wire::Directory for_others_;   // For the master and the servers. It lists the workers too.
  bool changed_ = false;
};

}  // namespace edl
