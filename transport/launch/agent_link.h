#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "transport/launch/agent.pb.h"
#include "transport/launch/channel.h"
#include "transport/launch/host_access.h"

namespace edl {

/// One login to a host, and the agent at its other end.
class AgentLink {
 public:
  /// Throws an IoError when the launcher's command cannot be run.
  AgentLink(std::string host, const HostAccess& access, Seconds timeout, const Poller& poller);

  void send(const wire::AgentOrder& order) { channel_.send(order.SerializeAsString()); }
  /// True once all orders have been written.
  bool flush() { return channel_.flush(); }
  [[nodiscard]] std::vector<wire::AgentReport> exchange();

  /// Why the link is of no more use, as of the last exchange.
  [[nodiscard]] std::optional<Diagnostic> fault();
  /// After a fault: whether the login failed only because a server was overloaded.
  [[nodiscard]] bool was_turned_away();

  /// Closes the agent's input. The agent then ends its processes and itself.
  void hang_up() { channel_.close_output(); }
  [[nodiscard]] bool has_ended() { return command_.status().has_value(); }

 private:
  struct Pipes {
    Pipe input;
    Pipe output;
    Pipe errors;
  };

  AgentLink(std::string host, const HostAccess& access, Seconds timeout, const Poller& poller,
            Pipes pipes);

  std::string host_;
  const HostAccess& access_;
  Seconds timeout_;
  std::string program_;
  ChildProcess command_;
  Channel channel_;
  Descriptor errors_;
  std::string stderr_tail_;  // The end of the command's stderr.
  bool connected_ = false;
};

}  // namespace edl
