#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "transport/file_service.h"
#include "transport/launch/remote_host.h"
#include "transport/launch/signals.h"

namespace edl {

using Warn = std::function<void(const Diagnostic&)>;

/// A job's remote hosts, as the launching host manages them. Each runs an agent: a process that
/// checks its host, and starts and kills the job's processes there.
class HostPool {
 public:
  /// Logs in to every host, listens on `sockets`, and has each agent check that its host can run
  /// the job. Throws a UserError with all the hosts' problems. Pending Kubernetes pods are waited
  /// for only while training cannot start without them. `run` is the training run's random id, and
  /// `keys` secure the connections between hosts.
  HostPool(const Plan& plan, uint64_t run, wire::LinkKeys keys, Sockets& sockets,
           const Poller& poller, Warn warn);
  /// Deletes the job's Kubernetes pods, if any, which blocks on the API server.
  ~HostPool() { end(); }

  [[nodiscard]] std::vector<HostOptions> hosts() const { return host_access_->hosts(); }
  /// Each host's usable cores.
  [[nodiscard]] const std::vector<int64_t>& cores() const { return cores_; }
  /// The address and port at which this host listens.
  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }

  /// Starts the service through which remote servers read and write checkpoints. Sends the plan
  /// (the resolved job, its features and its data's location) to each host, which reports when
  /// ready.
  void begin(FileSystem& files, std::string logs_folder);

  /// Disconnects from the agents, and gives them a moment to exit by themselves.
  void end();

  /// Adds the TLS secret and bind address that a new process needs to reach other hosts.
  void add_link_settings(wire::Launch& launch) const;
  /// Starts and kills remote processes, and adds and drops hosts, as asked by the supervisor, which
  /// watches the job's processes.
  void carry_out(const Effects& effects);
  /// Suspends or resumes the remote processes. Suspended agents expect no heartbeat.
  void set_suspended(bool suspended);

  /// Passes the hosts' updates to the supervisor. Returns true if the job must stop soon: Slurm has
  /// sent SIGTERM, or the allocation's time limit is near.
  bool poll(Supervisor& supervisor, Instant now);

 private:
  /// Polls until every host has reported `milestone`, or a problem.
  void await_all(bool HostUpdate::* milestone);
  /// Waits briefly for input from the hosts. On Ctrl-Z, suspends them and this process.
  void wait_or_suspend(const SignalQueue& ctrl_z);
  void send_plan(uint64_t run);
  void await_pods();
  /// Throws a UserError if this host cannot reach the pod.
  void expect_route_to_pod(const std::string& name) const;
  /// Warns once of each reason for which a pod is pending.
  void warn_of_pods();
  /// The cores that the job may use on a host.
  [[nodiscard]] int64_t cores_of(const std::string& name) const;
  /// This host's address on its route to the hosts that have answered.
  [[nodiscard]] std::string address_towards_hosts() const;
  void listen(std::string address, Sockets& sockets);
  /// Waits until the condition holds for every host, for about a second at most.
  void linger_until(const std::function<bool(RemoteHost&)>& condition);

  const Plan& plan_;
  wire::LinkKeys keys_;
  Warn warn_;
  std::unique_ptr<HostAccess> host_access_;  // Starts agents through ssh, Slurm or Kubernetes.
  LoginQueue logins_;
  HostSettings settings_;  // What all of `hosts_` share, such as the timeout and the plan.
  std::map<std::string, RemoteHost> hosts_;

  std::map<std::string, std::vector<Diagnostic>> problems_;  // By host, before the job starts.
  std::vector<int64_t> cores_;
  /// By host: the reasons for its pod being pending that the user has already been warned of.
  std::map<std::string, std::set<std::string>> pending_warned_;

  std::string address_;
  std::string endpoint_;
  std::unique_ptr<FileService> file_service_;
  std::string logs_folder_;
  bool time_was_up_ = false;  // Whether `poll` has already said that the job must stop.
};

}  // namespace edl
