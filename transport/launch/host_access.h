#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/job/job.h"
#include "core/runtime/time.h"
#include "transport/launch/agent_link.h"
#include "transport/launch/child_process.h"

namespace edl {

/// How one launcher (ssh, Slurm or Kubernetes) starts an agent on each host. An agent is the
/// process that starts the job's other processes there, in the same way under every launcher. The
/// launching host is the one that this process runs on.
class HostAccess {
 public:
  virtual ~HostAccess() = default;

  [[nodiscard]] virtual std::vector<HostOptions> hosts() const = 0;

  /// For agents that open the connection themselves: the launching host's address as they see it.
  /// For such agents, `listen` is called before any `connect`.
  [[nodiscard]] virtual std::optional<std::string> address_for_dial_back() const {
    return std::nullopt;
  }
  /// Starts to accept such agents' connections at `address`, on the launching host.
  virtual void listen(const std::string& /*address*/, const Poller& /*poller*/) {}

  /// Begins to start an agent on the host, and does not wait. The link counts an agent as lost
  /// after `timeout` of silence. Throws an IoError when the launcher's command cannot be run.
  [[nodiscard]] virtual std::unique_ptr<AgentLink> connect(const std::string& host, Seconds timeout,
                                                           const Poller& poller) = 0;
  /// How many links may be waiting for their agent's first message.
  [[nodiscard]] virtual int64_t logins_at_once() const = 0;
  /// A hint for the user when an agent ended with `status` before its first message, or when its
  /// build of edl differs from this process's.
  [[nodiscard]] virtual std::string hint_for_failed_agent(const std::string& host,
                                                          int status) const = 0;

  /// The host's network address. `reached_at` is the address that the host's agent has reported.
  [[nodiscard]] virtual std::string address_of(const std::string& host,
                                               const std::string& reached_at) const = 0;
  /// How many cores the job may use on the host, out of the `usable` cores that its agent sees.
  [[nodiscard]] virtual int64_t cores_of(const std::string& /*host*/, int64_t usable) const {
    return usable;
  }

  /// Whether the hosts will soon be taken away, as at Slurm's time limit. Never blocks, and must be
  /// called often.
  [[nodiscard]] virtual bool time_is_up(Instant /*now*/) { return false; }
  [[nodiscard]] virtual std::optional<Diagnostic> take_warning() { return std::nullopt; }
};

/// A launcher that starts each agent by a command, and talks to it over that command's streams.
class LoginAccess : public HostAccess {
 public:
  [[nodiscard]] std::unique_ptr<AgentLink> connect(const std::string& host, Seconds timeout,
                                                   const Poller& poller) final;

  /// A local command that runs `edl role agent` on the host, and relays its standard streams.
  [[nodiscard]] virtual CommandLine agent_command(const std::string& host) const = 0;
  /// The line of an agent command's stderr that tells why it failed.
  [[nodiscard]] virtual std::string failure_line(const std::string& errors) const {
    return last_line(errors);
  }
  /// Whether an agent command with this status and output was refused by an overloaded server.
  [[nodiscard]] virtual bool was_overloaded(int status, const std::string& last_output) const = 0;
};

std::unique_ptr<HostAccess> make_ssh_access(const ClusterOptions& cluster);
/// Throws a UserError outside a Slurm allocation.
std::unique_ptr<HostAccess> make_slurm_access(const ClusterOptions& cluster);
/// Throws a UserError for a bad pod template, or for missing permissions. `job` and `keys` must
/// outlive the result. `run` is the random number that identifies this run of the job, and `keys`
/// secures its connections.
std::unique_ptr<HostAccess> make_kubernetes_access(const Job& job, uint64_t run,
                                                   const wire::LinkKeys& keys);

/// The path of edl on the other hosts: `cluster.edl_path`, or else this binary's own path.
std::string remote_program(const ClusterOptions& cluster);

}  // namespace edl
