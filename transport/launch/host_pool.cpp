// Manages a job's remote hosts from the launching host. Each runs an agent, a process that checks
// its host and starts parameter servers and workers there. The agents are sent the plan: the
// resolved job, its fitted features and where its data is.
#include "transport/launch/host_pool.h"

#include <algorithm>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/job/imported_weights.h"
#include "core/s3/credentials.h"
#include "core/s3/s3.h"
#include "transport/launch/addresses.h"
#include "transport/launch/host_check.h"
#include "transport/launch/signals.h"

namespace edl {
namespace {

constexpr std::chrono::milliseconds check_poll_interval{20};
constexpr Seconds shortest_host_timeout{1};
/// How long an agent waits for a message between the host checks and the start of the job. The
/// launching host is busy then, and sends nothing.
constexpr Seconds timeout_before_start{90};
constexpr int max_linger_polls = 200;
constexpr std::chrono::milliseconds linger_poll_interval{5};

std::unique_ptr<HostAccess> make_access(const Job& job, uint64_t run, const wire::LinkKeys& keys) {
  const ClusterOptions& cluster = job.cluster;
  if (cluster.uses_pods()) return make_kubernetes_access(job, run, keys);
  return cluster.launcher == "ssh" ? make_ssh_access(cluster) : make_slurm_access(cluster);
}

/// The environment variables for remote hosts: `cluster.env`, plus this process's AWS variables if
/// any data is in S3. They travel on the stream to each agent, never in a command line or pod spec.
std::map<std::string, std::string> variables_for_hosts(const Job& job) {
  std::map<std::string, std::string> variables = job.cluster.env;
  // Without `encrypt` the stream to a pod is plain TCP, which must not carry AWS credentials.
  if (job.cluster.uses_pods() && !job.cluster.encrypt) return variables;
  for (const auto* paths : {&job.data.train, &job.data.validation, &job.data.predict}) {
    if (std::ranges::any_of(*paths, is_s3)) variables.merge(aws_variables());
  }
  return variables;
}

}  // namespace

// `run` is the training run's random id. `host_access_` starts agents through ssh, Slurm or
// Kubernetes, and `logins_` limits how many are starting at once. `keys` holds the TLS secret for
// the connections between hosts.
HostPool::HostPool(const Plan& plan, uint64_t run, wire::LinkKeys keys, Sockets& sockets,
                   const Poller& poller, Warn warn)
    : plan_(plan),
      keys_(std::move(keys)),
      warn_(std::move(warn)),
      host_access_(make_access(plan.job, run, keys_)),
      logins_(host_access_->logins_at_once()),
      settings_{.access = *host_access_,
                .poller = poller,
                .login_queue = logins_,
                .build = build_digest(),
                .timeout = std::max(shortest_host_timeout,
                                    Seconds(plan.job.cluster.worker_timeout_seconds))} {
  for (const HostOptions& host : hosts()) hosts_.try_emplace(host.name, host.name, settings_);
  // Agents in Kubernetes pods connect to this host, so it must listen before they start.
  if (const std::optional<std::string> address = host_access_->address_for_dial_back()) {
    listen(*address, sockets);
    send_plan(run);
    await_pods();
    return;
  }
  await_all(&HostUpdate::connected);
  for (const auto& [name, host] : hosts_) cores_.push_back(cores_of(name));
  listen(address_towards_hosts(), sockets);
  send_plan(run);
  await_all(&HostUpdate::became_ready);

  std::vector<Diagnostic> errors;
  for (const HostOptions& host : hosts()) {
    for (const Diagnostic& problem : problems_[host.name]) {
      errors.push_back({.code = "host_unfit",
                        .message = fmt::format("{}: {}", printable(host.name), problem.message),
                        .hint = problem.hint});
    }
  }
  if (!errors.empty()) throw UserError(errors);
}

// `RemoteHost::prepare` sends `settings_.prepare` to the host's agent.
void HostPool::send_plan(uint64_t run) {
  wire::Prepare& prepare = settings_.prepare.emplace();
  prepare.set_plan(serialize_plan(plan_));
  prepare.set_run(run);
  prepare.set_supervisor_address(address_);
  prepare.set_supervisor_port(std::stoi(endpoint_.substr(endpoint_.rfind(':') + 1)));
  prepare.set_plugins_digest(plugins_digest(plan_.job.model.zoo));
  const std::map<std::string, std::string> variables = variables_for_hosts(plan_.job);
  prepare.mutable_env()->insert(variables.begin(), variables.end());
  prepare.set_timeout_seconds(std::max(timeout_before_start, settings_.timeout).count());
  for (auto& [name, host] : hosts_) host.prepare();
}

void HostPool::end() {
  for (auto& [name, host] : hosts_) host.hang_up();
  linger_until([](RemoteHost& host) { return !host.is_connected(); });
  hosts_.clear();
  file_service_.reset();
}

void HostPool::linger_until(const std::function<bool(RemoteHost&)>& condition) {
  for (int polls = 0; polls < max_linger_polls; ++polls) {
    bool holds = true;
    for (auto& [name, host] : hosts_) holds &= condition(host);
    if (holds) return;
    std::this_thread::sleep_for(linger_poll_interval);
  }
}

void HostPool::set_suspended(bool suspended) {
  for (auto& [name, host] : hosts_) host.set_suspended(suspended);
  if (suspended) linger_until(&RemoteHost::flush);
}

// Polls until every host has reported `milestone`, or a problem.
void HostPool::await_all(bool HostUpdate::* milestone) {
  const SignalQueue ctrl_z{SIGTSTP};
  std::set<std::string> reached;
  const auto has_reached = [&](const auto& entry) { return reached.contains(entry.first); };
  while (!std::ranges::all_of(hosts_, has_reached)) {
    for (auto& [name, host] : hosts_) {
      HostUpdate update = host.poll();
      if (update.*milestone) reached.insert(name);
      if (!update.problems.empty()) problems_[name] = std::move(update.problems);
    }
    std::erase_if(hosts_, [&](const auto& entry) { return problems_.contains(entry.first); });
    wait_or_suspend(ctrl_z);
  }
}

void HostPool::wait_or_suspend(const SignalQueue& ctrl_z) {
  settings_.poller.wait(check_poll_interval);
  if (ctrl_z.take().empty()) return;
  set_suspended(true);
  suspend_this_process();
  set_suspended(false);
}

int64_t HostPool::cores_of(const std::string& name) const {
  const std::optional<wire::HostInfo>& info = hosts_.at(name).info();
  return info ? std::max<int64_t>(1, host_access_->cores_of(name, info->cores())) : 1;
}

// This host's address on its route to the others. `reached_at` is the address that ssh reached.
std::string HostPool::address_towards_hosts() const {
  std::string address = "127.0.0.1";
  for (const auto& [name, host] : hosts_) {
    if (!is_loopback(address)) break;
    const wire::HostInfo info = host.info().value_or(wire::HostInfo());
    address =
        own_address_towards(host_access_->address_of(name, info.reached_at())).value_or(address);
  }
  return address;
}

void HostPool::listen(std::string address, Sockets& sockets) {
  const ClusterOptions& cluster = plan_.job.cluster;
  address_ = std::move(address);
  try {
    if (!cluster.bind_address.empty()) {
      address_ = resolve_address(cluster.bind_address).value_or("");
      if (address_.empty() || address_ == "0.0.0.0" || address_ == "::") {
        throw IoError(backticked(cluster.bind_address) + " is not one address of this host");
      }
    }
    endpoint_ = sockets.listen(address_, cluster.ports);
    host_access_->listen(address_, settings_.poller);
  } catch (const IoError& error) {
    throw UserError(
        {.code = "invalid_job",
         .message = error.what(),
         .key = cluster.bind_address.empty() ? "cluster.port_range" : "cluster.bind_address"});
  }
}

// Starts serving checkpoint files to the hosts. Sends them the plan again, since the caller may
// have changed it after the host checks, for example to suit the hosts' cores.
void HostPool::begin(FileSystem& files, std::string logs_folder) {
  logs_folder_ = std::move(logs_folder);
  file_service_ = std::make_unique<FileService>(
      files,
      FileServiceOptions{
          .keys = keys_,
          .address = address_,
          .ports = plan_.job.cluster.ports,
          .writable_folder = plan_.purpose == Purpose::train ? plan_.checkpoints_folder() : "",
          .readable_paths = {plan_.checkpoint, plan_.job.model.init_from,
                             start_weights_path(plan_)}});
  if (std::optional<wire::Prepare>& prepare = settings_.prepare) {
    prepare->set_plan(serialize_plan(plan_));
    prepare->set_timeout_seconds(settings_.timeout.count());
  }
  for (auto& [name, host] : hosts_) host.prepare();
}

// Adds the TLS secret and the bind address that a new process needs to reach other hosts.
void HostPool::add_link_settings(wire::Launch& launch) const {
  *launch.mutable_keys() = keys_;
  launch.set_bind_address(address_);
}

// Does what the supervisor, which watches the job's processes, asks for. A node is a process.
void HostPool::carry_out(const Effects& effects) {
  for (const NodeId node : effects.kills) {
    for (auto& [name, host] : hosts_) host.kill(node);
  }
  for (wire::Launch launch : effects.starts) {
    if (launch.self().host().empty()) continue;  // It runs on the launching host.
    add_link_settings(launch);
    launch.set_cores(static_cast<int>(cores_of(launch.self().host())));
    launch.set_files_endpoint(file_service_->endpoint());
    hosts_.at(launch.self().host()).start(launch, logs_folder_);
  }
  for (const std::string& name : effects.hosts_to_leave) hosts_.erase(name);
  for (const std::string& name : effects.hosts_to_join) hosts_.try_emplace(name, name, settings_);
}

// Returns whether the job must stop soon.
bool HostPool::poll(Supervisor& supervisor, Instant now) {
  bool must_stop_soon =
      plan_.purpose == Purpose::train && !time_was_up_ && host_access_->time_is_up(now);
  time_was_up_ |= must_stop_soon;
  if (must_stop_soon)
    warn_({.code = "time_limit", .message = "the allocation's time limit is near"});
  const bool uses_pods = plan_.job.cluster.uses_pods();
  if (uses_pods) warn_of_pods();  // For example, of those that stay pending.
  for (auto& [name, host] : hosts_) {
    const HostUpdate update = host.poll();
    must_stop_soon |= update.got_stop_signal && plan_.job.cluster.launcher == "slurm";
    if (uses_pods) supervisor.pod_changed(name, host.pod_status());
    if (update.became_ready) supervisor.host_changed(now, name, /*problem=*/"", cores_of(name));
    if (!update.problems.empty()) supervisor.host_changed(now, name, update.problems[0].message);
    for (const auto& [node, how] : update.dying) supervisor.process_is_dying(now, node, how);
    for (const auto& [node, how] : update.ended) supervisor.process_ended(now, node, how);
  }
  return must_stop_soon;
}

}  // namespace edl
