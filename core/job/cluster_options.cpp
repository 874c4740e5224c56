// Declares and checks the keys of the job file's [cluster] table. A server is a parameter server.
#include "core/job/cluster_options.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

constexpr int highest_port = 65535;
/// One port each for the supervisor (the launching process), its file service and the master.
constexpr int launching_host_ports = 3;

void declare_cluster_size(config::Keys& keys, ClusterOptions& cluster) {
  keys.add("workers", cluster.workers, "Processes that compute gradients.")
      .at_least(1)
      .at_most(max_workers)
      .default_text("`grads_to_wait`, up to the usable cores; 2 in async mode");
  keys.add("servers", cluster.servers, "Processes that each hold a shard of the weights.")
      .at_least(1)
      .at_most(max_servers);
  keys.add("replicas", cluster.replicas,
           "Spare copies of each shard. With one, a lost server costs no step.")
      .at_least(0)
      .at_most(1)
      .default_text("1 while the job has several hosts and the memory for it, else 0");
  keys.add("threads", cluster.threads,
           "Threads in each worker. They change the speed, and never the weights.")
      .at_least(1)
      .at_most(1024)
      .default_text("its host's cores, divided among the busy workers there");
  keys.add("strategy", cluster.strategy,
           "Where the weights live: on servers, or with `allreduce` a shard in each worker.")
      .one_of({"parameter_server", "allreduce"});
}

void declare_cluster_hosts(config::Keys& keys, ClusterOptions& cluster) {
  keys.add("launcher", cluster.launcher, "How the processes are started.")
      .one_of({"local", "ssh", "slurm", "kubernetes"});
  keys.add("hosts", cluster.hosts_as_written,
           "For ssh: a list of `\"user@host:port\"`, or of tables with `host` and its numbers of "
           "`workers` and `servers`.");
  keys.add("ssh_options", cluster.ssh_options, "More arguments for ssh, one word an item.");
  keys.add("edl_path", cluster.edl_path, "Where `edl` is on the other hosts.")
      .default_text("where it is here; in a pod, on the image's `PATH`");
  keys.add("bind_address", cluster.bind_address, "This host's address as the others reach it.")
      .default_text("that of the route to them");
  keys.add("port_range", cluster.ports_as_written,
           "The TCP ports to listen on between hosts, as `[first, last]`.")
      .default_text("any");
  keys.add("env", cluster.env, "Environment variables for the processes on other hosts.")
      .takes_scalars_as_text();
  keys.add("encrypt", cluster.encrypt,
           "Encrypts the links between hosts. With `false` they still ask for the run's secret.");
}

void declare_cluster_limits(config::Keys& keys, ClusterOptions& cluster) {
  keys.add("shared_memory", cluster.shared_memory,
           "Passes tensors through shared memory. With `false` they go through sockets.");
  keys.add("worker_timeout_seconds", cluster.worker_timeout_seconds,
           "A process or a host that is silent for this long counts as lost.")
      .at_least(0.1)
      .at_most(1e7);
  keys.add("max_restarts", cluster.max_restarts,
           "The job fails when one process needs more restarts in a row, with no progress between.")
      .at_least(0)
      .at_most(1e6);
  keys.add("server_memory_mb", cluster.server_memory_mb,
           "When a server's state passes 80% of this, the job saves a checkpoint and ends.")
      .at_least(1)
      .at_most(1e9)
      .default_text("the machine's memory, shared among its servers");
}

void declare_kubernetes(config::Keys& keys, KubernetesOptions& kubernetes) {
  keys.add("image", kubernetes.image, "The pods' image, which holds this same `edl`.");
  keys.add("namespace", kubernetes.name_space, "Where the pods are made.")
      .default_text("kubectl's");
  keys.add("context", kubernetes.context, "The context of your kubeconfig.")
      .default_text("the current one");
  keys.add("pod_template", kubernetes.pod_template,
           "A Pod in YAML or JSON, with the pods' resources, volumes, tolerations and the like.")
      .path();
  keys.add("start_timeout_seconds", kubernetes.start_timeout_seconds,
           "The job fails when it lacks a server's pod, or every worker's, for this long.")
      .at_least(1)
      .at_most(1e7)
      .default_text(fmt::format("{}", KubernetesOptions().start_timeout()));
}

/// Returns 0 unless `text` is a port number.
int port_number(const std::string& text) {
  int port = 0;
  const char* end = text.data() + text.size();
  const bool is_all_parsed = std::from_chars(text.data(), end, port).ptr == end;
  return is_all_parsed && port > 0 && port <= highest_port ? port : 0;
}

HostOptions read_host(const config::Node& item, Problems& problems) {
  HostOptions host{.name = item.kind == config::Node::Kind::string ? item.text : ""};
  const size_t errors_before = problems.errors.size();
  if (item.kind == config::Node::Kind::table) {
    config::Keys keys;
    keys.add("host", host.name, "The host, as `user@host:port`.").required();
    keys.add("workers", host.workers, "Its workers.").at_least(0).at_most(max_workers);
    keys.add("servers", host.servers, "Its servers.").at_least(0).at_most(max_servers);
    keys.hint_for("name", "the key that names the host is `host`");
    keys.read(item, "cluster.hosts", problems);
  }
  try {
    if (problems.errors.size() == errors_before) parse_host(host.name);
  } catch (const UserError& error) {
    problems.errors.emplace_back(error.diagnostics().at(0)).place = item.place;
  }
  return host;
}

void read_hosts(ClusterOptions& cluster, Problems& problems) {
  if (!cluster.hosts_as_written) return;
  const config::Node& written = *cluster.hosts_as_written;
  const bool is_list = written.kind == config::Node::Kind::array;
  if (is_list && std::ssize(written.children) > max_hosts) {
    problems.add_key_error("cluster.hosts",
                           fmt::format("there are more than {}", counted(max_hosts, "host")),
                           "use Slurm");
    return;
  }
  std::set<std::string> names;
  for (const config::Node& item : is_list ? std::span(written.children) : std::span(&written, 1)) {
    const HostOptions& host = cluster.hosts.emplace_back(read_host(item, problems));
    if (host.name.empty() || names.insert(host.name).second) continue;
    problems.add_key_error("cluster.hosts", backticked(host.name) + " is listed twice",
                           "to give a host more, write `{ host = \"NAME\", "
                           "workers = 2 }`");
  }
}

void read_ports(ClusterOptions& cluster, Problems& problems) {
  if (!cluster.ports_as_written) return;
  const config::Node& written = *cluster.ports_as_written;
  std::string text = written.text;  // The range may also be written as "FIRST-LAST".
  if (written.kind == config::Node::Kind::array && written.children.size() == 2) {
    text = fmt::format("{}-{}", written.children[0].integer, written.children[1].integer);
  }
  const size_t dash = std::min(text.find('-'), text.size());
  cluster.ports = {.first = port_number(text.substr(0, dash)),
                   .last = port_number(text.substr(std::min(dash + 1, text.size())))};
  const int count = cluster.ports.last - cluster.ports.first + 1;
  // Kubernetes pods connect to one more port on the launching host.
  const int needed = launching_host_ports + (cluster.uses_pods() ? 1 : 0);
  if (cluster.ports.first == 0 || count < 1) {
    problems.add_key_error("cluster.port_range", "`cluster.port_range` is no range of ports",
                           "write the first and the last, as in `[20000, 20100]`");
  } else if (count < needed) {
    problems.add_key_error(
        "cluster.port_range", "`cluster.port_range` has too few ports",
        fmt::format("the launching host needs {}, and every host one more for each of its servers",
                    needed));
  }
}

/// Where the job omits `cluster.workers` or `cluster.servers`, sums the hosts' own counts instead.
void count_from_hosts(ClusterOptions& cluster, const config::Node& job) {
  int64_t workers = 0;
  int64_t servers = 0;
  bool any_host_sets_workers = false;
  for (const HostOptions& host : cluster.hosts) {
    any_host_sets_workers |= host.workers.has_value();
    workers += host.workers.value_or(1);
    servers += host.servers.value_or(0);
  }
  const bool job_omits_workers = cluster.workers == 0;
  if (job_omits_workers && any_host_sets_workers) cluster.workers = std::min(workers, max_workers);
  if (config::find_dotted(job, "cluster.servers") == nullptr) {
    cluster.servers = std::clamp<int64_t>(servers, 1, max_servers);
  }
}

void check_environment(const ClusterOptions& cluster, Problems& problems) {
  for (const auto& [name, value] : cluster.env) {
    if (!name.empty() && name.find('=') == std::string::npos) continue;
    problems.add_key_error("cluster.env", backticked(name) + " cannot name a variable",
                           R"(write `env = { NAME = "value" }`)");
  }
}

void warn_of_unused_keys(const ClusterOptions& cluster, Problems& problems) {
  const auto warn_if_set = [&](bool is_set, const std::string& key) {
    if (!is_set) return;
    problems.warnings.push_back(
        {.code = "key_not_honoured",
         .message =
             fmt::format("`cluster.{}` is not used with the launcher `{}`", key, cluster.launcher),
         .key = "cluster." + key});
  };
  const KubernetesOptions& pods = cluster.kubernetes;
  const bool has_pod_options =
      pods.start_timeout_seconds ||
      !(pods.image + pods.name_space + pods.context + pods.pod_template).empty();
  warn_if_set(has_pod_options && !cluster.uses_pods(), "kubernetes");
  if (cluster.launcher == "ssh") return;
  warn_if_set(!cluster.hosts.empty(), "hosts");
  warn_if_set(!cluster.ssh_options.empty(), "ssh_options");
  if (!cluster.is_local()) return;
  warn_if_set(!cluster.edl_path.empty(), "edl_path");
  warn_if_set(!cluster.bind_address.empty(), "bind_address");
  warn_if_set(cluster.ports_as_written.has_value(), "port_range");
  warn_if_set(!cluster.env.empty(), "env");
}

void check_strategy(ClusterOptions& cluster, bool is_async, Problems& problems) {
  if (!cluster.is_allreduce()) return;
  if (is_async) {
    cluster.strategy = "parameter_server";
    problems.warnings.push_back(
        {.code = "key_not_honoured",
         .message = "`allreduce` is for sync mode only, so `cluster.strategy` is set to "
                    "`parameter_server`",
         .key = "cluster.strategy"});
  } else if (std::exchange(cluster.servers, 1) != 1) {
    problems.warnings.push_back({.code = "key_not_honoured",
                                 .message = "with `allreduce` there are no servers to count",
                                 .key = "cluster.servers"});
  }
}

}  // namespace

void declare(config::Keys& keys, ClusterOptions& cluster) {
  declare_cluster_size(keys, cluster);
  declare_cluster_hosts(keys, cluster);
  declare_cluster_limits(keys, cluster);
  declare_kubernetes(keys.section("kubernetes", "The pods of the launcher `kubernetes`."),
                     cluster.kubernetes);
}

void check(ClusterOptions& cluster, const config::Node& job, bool is_async, Problems& problems) {
  read_hosts(cluster, problems);
  read_ports(cluster, problems);
  check_environment(cluster, problems);
  warn_of_unused_keys(cluster, problems);
  if (cluster.launcher != "ssh") {
    cluster.hosts.clear();
  } else if (cluster.hosts.empty()) {
    problems.add_key_error("cluster.launcher", "the ssh launcher has no hosts",
                           R"(write `hosts = ["node1", "user@node2:2222"]`)");
  }
  count_from_hosts(cluster, job);
  check_strategy(cluster, is_async, problems);
}

HostAddress parse_host(const std::string& name) {
  const size_t host_start = name.find('@') == std::string::npos ? 0 : name.rfind('@') + 1;
  std::string host = name.substr(host_start);
  HostAddress address;
  // An IPv6 address has colons of its own, and takes brackets when a port follows.
  const size_t colon = host.rfind(':');
  const bool has_port =
      colon != std::string::npos && (host.find(':') == colon || host[colon - 1] == ']');
  if (has_port) {
    address.port = host.substr(colon + 1);
    host.erase(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  address.destination = name.substr(0, host_start) + host;

  // An ssh config may pass the name to a shell, so only characters that are safe there may occur.
  const auto is_shell_safe = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("._-@:%+").find(letter) != std::string_view::npos;
  };
  std::string fault;
  if (host.empty() || host_start == 1) fault = "it lacks a name";
  if (!std::ranges::all_of(address.destination, is_shell_safe)) fault = "it has odd characters";
  if (name.starts_with('-') || host.starts_with('-')) fault = "it starts with `-`";
  if (has_port && port_number(address.port) == 0) fault = "its port is not from 1 to 65535";
  if (fault.empty()) return address;
  refuse_key("cluster.hosts", fmt::format("{} is no host: {}", backticked(name), fault),
             "write `host` or `user@host:port`, and put ssh's options in "
             "`cluster.ssh_options`");
}

}  // namespace edl
