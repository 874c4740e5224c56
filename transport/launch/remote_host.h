#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "transport/launch/agent_link.h"
#include "transport/launch/local_launcher.h"
#include "transport/launch/login_queue.h"

namespace edl {

/// What the hosts of a job have in common.
struct HostSettings {
  const HostAccess& access;
  const Poller& poller;
  LoginQueue& logins;
  std::string build;
  Seconds timeout{};
  std::optional<wire::Prepare> prepare;  // Once the launching host knows its own address.
};

/// What has happened on a host since it was last asked.
struct HostUpdate {
  bool greeted = false;
  bool became_ready = false;
  bool terminated = false;
  std::vector<Diagnostic> problems;  // With any, the host is lost, and its processes with it.
  EndedProcesses ended;
};

/// A host and the processes on it. One that is lost is tried again, less and less often. So is
/// one whose login is turned away, which counts as a problem only after several attempts.
class RemoteHost {
 public:
  RemoteHost(std::string name, const HostSettings& settings)
      : name_(std::move(name)), settings_(settings) {}
  ~RemoteHost() { settings_.logins.leave(name_); }
  RemoteHost(const RemoteHost&) = delete;
  RemoteHost& operator=(const RemoteHost&) = delete;

  [[nodiscard]] HostUpdate look();

  /// Once it has greeted.
  [[nodiscard]] const std::optional<wire::HostInfo>& info() const { return info_; }
  /// Sends the terms' plan, if the host has greeted. Else it goes out when the host does.
  void prepare();

  void start(const wire::Launch& launch, const std::string& logs_folder);
  void kill(NodeId node);
  void set_suspended(bool suspended);
  /// True once all orders have left.
  bool flush() { return !link_ || link_->flush(); }

  void hang_up();
  [[nodiscard]] bool is_connected() { return link_ && !link_->has_ended(); }

 private:
  void take(const wire::AgentReport& told, HostUpdate& update);
  void disconnect(HostUpdate& update);

  std::string name_;
  const HostSettings& settings_;
  std::unique_ptr<AgentLink> link_;
  std::optional<wire::HostInfo> info_;
  std::map<NodeId, RoleLog> running_;
  EndedProcesses failed_starts_;

  std::chrono::steady_clock::time_point next_attempt_;
  std::chrono::milliseconds pause_{};
  int refusals_ = 0;  // Since it last greeted.
};

}  // namespace edl
