// The [cluster] table of a job's TOML file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/keys.h"

namespace edl {

constexpr int64_t max_workers = 1024;
constexpr int64_t max_servers = 256;
constexpr int64_t max_hosts = 1024;

struct HostOptions {
  std::string name;  // `user@host:port`, as written.
  // How many of each process to place on this host. Hosts with no number share the rest.
  std::optional<int64_t> workers;
  std::optional<int64_t> servers;
};

struct PortRange {
  int first = 0;  // Both are 0 for any port.
  int last = 0;
};

struct KubernetesOptions {
  std::string image;
  std::string name_space;  // If empty, kubectl's context or this process's pod decides.
  std::string context;
  std::string pod_template;
  std::optional<double> start_timeout_seconds;

  [[nodiscard]] double start_timeout() const {
    constexpr double time_for_an_autoscaler = 900;
    return start_timeout_seconds.value_or(time_for_an_autoscaler);
  }
};

struct ClusterOptions {
  int64_t workers = 0;  // 0 until the job's defaults are filled in, unless the job sets it.
  int64_t servers = 1;  // Parameter servers, each with one shard of the weights.
  std::optional<int64_t> replicas;  // Spare copies of each shard. Chosen at run time if unset.
  int64_t threads = 0;              // 0 gives each worker its share of its host's cores.
  std::string strategy = "parameter_server";
  std::string launcher = "local";
  std::optional<config::Node> hosts_as_written;
  std::vector<std::string> ssh_options;
  std::string edl_path;  // Where the `edl` program is on the other hosts.
  std::string bind_address;
  std::optional<config::Node> ports_as_written;
  std::map<std::string, std::string> env;
  bool encrypt = true;
  bool shared_memory = true;  // Whether tensors pass through shared memory rather than sockets.
  double worker_timeout_seconds = 10;
  int64_t max_restarts = 10;  // Consecutive restarts of one process without training progress.
  std::optional<int64_t> server_memory_mb;  // Limits the size of each server's state.
  KubernetesOptions kubernetes;

  std::vector<HostOptions> hosts;
  PortRange ports;
  // Whether `workers` was chosen from the number of cores, so that it may change once the cores of
  // other hosts are known.
  bool is_worker_count_automatic = false;
  int64_t cores = 1;  // The usable cores of all hosts, as far as they are known.

  [[nodiscard]] bool is_local() const { return launcher == "local"; }
  /// On Kubernetes each server and worker has a pod of its own, which counts as a host.
  [[nodiscard]] bool uses_pods() const { return launcher == "kubernetes"; }
  /// With allreduce each worker hosts a shard, and `servers` is unused.
  [[nodiscard]] bool is_allreduce() const { return strategy == "allreduce"; }
};

/// Adds the table's keys to `keys`, each bound to its field of `cluster`.
void declare(config::Keys& keys, ClusterOptions& cluster);

/// Checks the [cluster] settings against each other, and fills in `hosts` and `ports`. `job` is the
/// whole job's TOML.
void check(ClusterOptions& cluster, const config::Node& job, bool is_async, Problems& problems);

/// What ssh needs to know of a host's name.
struct HostAddress {
  std::string destination;  // `user@host`
  std::string port;         // Empty for ssh's default.
};

/// Throws a UserError for a name that is malformed, or that ssh could take for an option.
HostAddress parse_host(const std::string& name);

}  // namespace edl
