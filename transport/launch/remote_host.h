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
  LoginQueue& logins;
  std::string build;  // The hash of this binary, which every agent's must equal.
  Seconds timeout{};
  std::optional<wire::Prepare> prepare;  // Set once the launching host knows its own address.
};

/// What has happened on a host since it was last asked.
struct HostUpdate {
  bool connected = false;
  bool became_ready = false;
  bool terminated = false;           // The agent has received SIGTERM or SIGINT.
  std::vector<Diagnostic> problems;  // Any problem loses the host and its processes.
  EndedProcesses dying;
  EndedProcesses ended;
};

/// A remote host and the processes on it. A lost host is retried at growing intervals. So is a
/// login that an overloaded server refuses, which counts as a problem only after several attempts.
class RemoteHost {
 public:
  RemoteHost(std::string name, const HostSettings& settings)
      : name_(std::move(name)), settings_(settings) {}
  ~RemoteHost() { settings_.logins.leave(name_); }

  [[nodiscard]] HostUpdate poll();

  /// Set once the agent has sent its first message.
  [[nodiscard]] const std::optional<wire::HostInfo>& info() const { return info_; }
  [[nodiscard]] PodStatus pod_status() const { return link_ ? link_->pod_status() : PodStatus(); }
  /// Sends `HostSettings::prepare` to the agent, now or when its first message arrives.
  void prepare();

  void start(const wire::Launch& launch, const std::string& logs_folder);
  void kill(NodeId node);
  void set_suspended(bool suspended);
  /// True once all orders have been written.
  bool flush() { return !link_ || link_->flush(); }

  void hang_up();
  [[nodiscard]] bool is_connected() { return link_ && !link_->has_ended(); }

 private:
  void take(const wire::AgentReport& report, HostUpdate& update);
  void disconnect(HostUpdate& update);

  std::string name_;
  const HostSettings& settings_;
  std::unique_ptr<AgentLink> link_;
  std::optional<wire::HostInfo> info_;
  std::map<NodeId, RoleLog> running_;
  EndedProcesses failed_starts_;

  std::chrono::steady_clock::time_point next_attempt_;
  std::chrono::milliseconds pause_{};
  int refusals_ = 0;  // Refused logins since the last successful one.
};

}  // namespace edl
