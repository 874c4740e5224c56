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

/// The other hosts of a job, from the checks before it starts to its end.
class HostPool {
 public:
  /// Logs in to every host, listens for them on `sockets`, and has each check that it can do its
  /// part. Throws a UserError with all their problems. Pods that are pending are waited for only
  /// while training cannot start without them.
  HostPool(const Plan& plan, uint64_t run, wire::LinkKeys keys, Sockets& sockets,
           const Poller& poller, Warn warn);
  /// Waits for the API server if the job has pods.
  ~HostPool() { end(); }

  [[nodiscard]] std::vector<HostOptions> hosts() const { return access_->hosts(); }
  [[nodiscard]] const std::vector<int64_t>& cores() const { return cores_; }
  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }

  /// Starts the file service and sends the plan to each host, which reports when it is ready.
  void begin(FileSystem& files, std::string logs_folder);

  /// Hangs up on the agents, and gives them a moment to end by themselves.
  void end();

  /// Adds what a process needs to reach other hosts.
  void add_link_settings(wire::Launch& launch) const;
  /// Carries out the starts and kills on other hosts, and adds and drops hosts.
  void carry_out(const Effects& effects);
  /// Suspends or resumes the remote processes. Suspended agents expect no heartbeat.
  void set_suspended(bool suspended);

  /// Polls the hosts and passes their updates to the supervisor. True when Slurm has sent SIGTERM,
  /// or the time limit is near.
  bool poll(Supervisor& supervisor, Instant now);

 private:
  /// Polls until every host has reported `milestone`, or a problem.
  void await_all(bool HostUpdate::* milestone);
  void wait_or_suspend(const SignalQueue& ctrl_z);
  void send_plan(uint64_t run);
  void await_pods();
  void expect_route_to_pod(const std::string& name) const;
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
  std::unique_ptr<HostAccess> access_;
  LoginQueue logins_;
  HostSettings settings_;
  std::map<std::string, RemoteHost> hosts_;

  std::map<std::string, std::vector<Diagnostic>> problems_;  // Found before the start, by host.
  std::vector<int64_t> cores_;
  std::map<std::string, std::set<std::string>> pending_warned_;  // The causes, by host.

  std::string address_;
  std::string endpoint_;
  std::unique_ptr<FileService> file_service_;
  std::string logs_folder_;
  bool time_was_up_ = false;
};

}  // namespace edl
