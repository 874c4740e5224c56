// Decides which host runs each parameter server, standby replica and worker. A process is known by
// its kind (one of those three) and its index. On Kubernetes each process has its own host, a pod.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/job/cluster_options.h"
#include "core/protocol/message.h"

namespace edl {

struct PodStatus {
  std::string name;  // Empty between the loss of a pod and the creation of its replacement.
  std::string pending_reason;  // Why it has not started, if that takes long: "has no node".
};

/// The host name for a process's pod. The name stays the same when the pod is replaced.
std::string pod_host(wire::Kind kind, int index);
/// The host for a shard's replica: whichever of the shard's two pods is not `servers_host`, where
/// its server runs. The pods swap roles when the replica is promoted to server.
std::string spare_pod_host(int shard, const std::string& servers_host);
std::vector<HostOptions> pod_hosts(int64_t servers, int64_t workers);

/// The hosts that servers and workers may run on, and the host assigned to each process. A job
/// without hosts runs on the host of the supervisor (the process that starts all the others). That
/// host's name here is empty.
class HostMap {
 public:
  /// `joining`: not yet connected. `leaving`: being removed. `pending`: its pod has not started.
  enum class State : uint8_t { joining, up, down, leaving, pending };
  enum class Placement : uint8_t {
    shared_hosts,
    pod_per_process,  // A process runs only on its own `pod_host`, and waits until that is up.
  };

  struct Host {
    HostOptions options;
    State state = State::joining;
    int64_t cores = 1;  // Usable cores, known once the host has been up.
    PodStatus pod;
    std::string problem;  // Why the host was last lost.
  };

  explicit HostMap(const std::vector<HostOptions>& hosts,
                   Placement placement = Placement::shared_hosts);

  [[nodiscard]] const std::vector<Host>& all() const { return hosts_; }
  [[nodiscard]] std::optional<State> state_of(const std::string& name) const;
  [[nodiscard]] int64_t count(State state) const;
  [[nodiscard]] bool any_up() const { return is_local_ || count(State::up) > 0; }
  /// The name by which users know the host.
  [[nodiscard]] std::string shown_name(const std::string& name) const;

  [[nodiscard]] bool are_pods() const { return placement_ == Placement::pod_per_process; }
  /// Records that the first `count` processes of kind `holder` hold the model's shards, so their
  /// pods must be up. The holders are the servers, or under all-reduce the workers.
  void set_shard_holders(wire::Kind holder, int count) { shards_ = {holder, count}; }
  /// Whether every shard would have a host if all shards were started now.
  [[nodiscard]] bool can_hold_shards() const {
    return are_pods() ? !missing_shard_pod() : any_up();
  }
  /// Whether some worker's pod is up.
  [[nodiscard]] bool has_worker_pod() const;
  [[nodiscard]] bool can_train() const { return can_hold_shards() && has_worker_pod(); }
  /// The first pod that a shard needs and that is not up.
  [[nodiscard]] std::optional<std::string> missing_shard_pod() const;
  void set_pod(const std::string& name, const PodStatus& pod);
  /// Returns false if the host is unknown, or if this is already its latest problem.
  bool set_problem(const std::string& name, const std::string& problem);

  void add(const std::string& name);
  void set_state(const std::string& name, State state);
  void set_cores(const std::string& name, int64_t cores);
  void remove(const std::string& name);

  /// The process's own host, if that is up. A process keeps its host for as long as the host is in
  /// the job, so a host that recovers gets its processes back.
  [[nodiscard]] std::optional<std::string> assigned_host(wire::Kind kind, int index);
  /// For a process that cannot wait: its assigned host, or else another. Some host must be up.
  [[nodiscard]] std::string any_host_for(wire::Kind kind, int index);
  /// The host for a shard's replica, which is not its server's host unless no other is up. Nothing
  /// if the replica has no host now.
  [[nodiscard]] std::optional<std::string> host_for_replica(int shard,
                                                            const std::string& servers_host);
  /// Forgets the hosts of the processes numbered `count` and above.
  void forget_hosts_from_index(wire::Kind kind, int count);

 private:
  /// The usable host that is least loaded with processes of `kind`, or null.
  [[nodiscard]] const Host* emptiest(wire::Kind kind, bool may_be_joining,
                                     const std::string& except = "") const;

  bool is_local_;  // Whether the job has no hosts but the supervisor's.
  Placement placement_;
  std::pair<wire::Kind, int> shards_;  // The arguments of `set_shard_holders`.
  std::vector<Host> hosts_;
  std::map<std::pair<wire::Kind, int>, std::string> assigned_hosts_;
};

/// The error for a job that has waited too long for pods, which names one pod and its problem.
Diagnostic lack_of_pods(const HostMap& hosts, const ClusterOptions& cluster);

}  // namespace edl
