#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/supervisor/host_map.h"
#include "transport/launch/agent.pb.h"
#include "transport/launch/channel.h"

namespace edl {

/// One attempt to start an agent on a remote host, and the connection to that agent once it runs.
/// An *agent* is the process that starts and kills the job's processes on its host.
class AgentLink {
 public:
  explicit AgentLink(std::unique_ptr<ByteStream> stream) : channel_(std::move(stream)) {}
  virtual ~AgentLink() = default;

  void send(const wire::AgentOrder& order) { channel_.send(order.SerializeAsString()); }
  /// True once all orders have been written.
  bool flush() { return channel_.flush(); }
  /// Writes pending orders, and returns the reports that have arrived.
  [[nodiscard]] std::vector<wire::AgentReport> exchange();
  /// Closes the agent's input. The agent then ends its processes and itself.
  void hang_up() { channel_.close_output(); }

  /// Why the link has become unusable, as of the last `exchange`. Nothing while it works.
  [[nodiscard]] virtual std::optional<Diagnostic> fault() = 0;
  /// After a fault: whether the attempt failed for a transient reason, such as an overloaded sshd.
  [[nodiscard]] virtual bool failed_transiently() = 0;
  /// After a fault: what happened to the agent's processes, worded to follow a process's name.
  [[nodiscard]] virtual std::string cause_of_loss() const { return "was lost with its host"; }
  /// Whether the local command that carries the link, such as ssh, has exited. Always true for a
  /// link that needs no such command.
  [[nodiscard]] virtual bool has_ended() = 0;
  /// Empty unless the agent runs in a Kubernetes pod.
  [[nodiscard]] virtual PodStatus pod_status() const { return {}; }

 protected:
  [[nodiscard]] const Channel& channel() const { return channel_; }
  /// Whether the agent has sent any report.
  [[nodiscard]] bool has_spoken() const { return has_spoken_; }
  /// Whether the agent has answered the order to check its host and get its data ready.
  [[nodiscard]] bool has_prepared() const { return has_prepared_; }
  /// Whether the agent has received SIGTERM or SIGINT.
  [[nodiscard]] bool got_stop_signal() const { return was_terminated_; }

 private:
  Channel channel_;
  bool has_spoken_ = false;
  bool has_prepared_ = false;
  bool was_terminated_ = false;
};

}  // namespace edl
