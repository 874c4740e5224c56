// The launching host's view of one remote host. The agent is the `edl` process that runs there: it
// starts and kills the job's processes on order, and reports on them.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "transport/launch/host_access.h"
#include "transport/launch/local_launcher.h"
#include "transport/launch/login_queue.h"

namespace edl {

struct HostSettings {
  HostAccess& access;
  const Poller& poller;
  LoginQueue& login_queue;  // Limits how many hosts are logged in to at once.
  std::string build;        // This binary's hash. Every agent must have the same.
  Seconds timeout{};        // An agent that is silent for this long counts as lost.
  /// The message that gives agents the job's plan and the launching host's address. It is set once
  /// that address is known.
  std::optional<wire::Prepare> prepare;
};

/// What has happened on a host since the last `RemoteHost::poll`.
struct HostUpdate {
  bool connected = false;
  bool became_ready = false;
  bool got_stop_signal = false;      // The agent has received SIGTERM or SIGINT.
  std::vector<Diagnostic> problems;  // After any problem, the host and its processes count as lost.
  EndedProcesses dying;              // Processes that have begun to exit, but are not yet gone.
  EndedProcesses ended;
};

/// A remote host and the processes on it. A lost host is retried at growing intervals. So is a
/// login that an overloaded server refuses, which counts as a problem only after several attempts.
class RemoteHost {
 public:
  RemoteHost(std::string name, const HostSettings& settings)
      : name_(std::move(name)), settings_(settings) {}
  ~RemoteHost() { settings_.login_queue.leave(name_); }

  [[nodiscard]] HostUpdate poll();

  /// Set once the agent has sent its first message.
  [[nodiscard]] const std::optional<wire::HostInfo>& info() const { return info_; }
  /// Empty unless the host is a Kubernetes pod.
  [[nodiscard]] PodStatus pod_status() const { return link_ ? link_->pod_status() : PodStatus(); }
  /// Sends `HostSettings::prepare` to the agent, now or when its first message arrives.
  void prepare();

  void start(const wire::Launch& launch, const std::string& logs_folder);
  void kill(NodeId node);  // A node is one process of the job.
  /// Pauses or continues the host's processes.
  void set_suspended(bool suspended);
  /// Writes queued messages to the agent. Returns true once none is left.
  bool flush() { return !link_ || link_->flush(); }

  /// Closes the agent's input, which makes the agent end its processes and itself.
  void hang_up();
  [[nodiscard]] bool is_connected() { return link_ && !link_->has_ended(); }

 private:
  void handle_report(const wire::AgentReport& report, HostUpdate& update);
  void disconnect(HostUpdate& update);

  std::string name_;
  const HostSettings& settings_;
  std::unique_ptr<AgentLink> link_;
  std::optional<wire::HostInfo> info_;
  std::map<NodeId, RoleLog> running_;  // Each running process's log file.
  EndedProcesses failed_starts_;       // Processes that did not start, for `poll` to report.

  std::chrono::steady_clock::time_point next_attempt_;
  std::chrono::milliseconds pause_{};  // The current interval between attempts to connect.
  int refusals_ = 0;                   // Refused logins since the last successful one.
};

}  // namespace edl
