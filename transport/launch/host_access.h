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

/// How a launcher reaches its hosts. Everything after the start of an agent is the same for all.
class HostAccess {
 public:
  virtual ~HostAccess() = default;

  [[nodiscard]] virtual std::vector<HostOptions> hosts() const = 0;

  /// For agents that dial in: this host's address as they reach it. `listen` then comes before any
  /// `connect`.
  [[nodiscard]] virtual std::optional<std::string> own_address() const { return std::nullopt; }
  /// Called with the address on which the launching host listens.
  virtual void listen(const std::string& /*address*/, const Poller& /*poller*/) {}

  /// Sets out to start an agent on the host, and does not wait. The link counts an agent as lost
  /// after `timeout` of silence. Throws an IoError when the launcher's command cannot be run.
  [[nodiscard]] virtual std::unique_ptr<AgentLink> connect(const std::string& host, Seconds timeout,
                                                           const Poller& poller) = 0;
  /// How many links may be waiting for their agent's first message.
  [[nodiscard]] virtual int64_t logins_at_once() const = 0;
  /// A hint for when an agent ended with `status` before its first message, or is another build.
  [[nodiscard]] virtual std::string hint_for(const std::string& host, int status) const = 0;

  /// Where the host is on the network, given where its agent believes it was reached.
  [[nodiscard]] virtual std::string address_of(const std::string& host,
                                               const std::string& reached_at) const = 0;
  [[nodiscard]] virtual int64_t cores_of(const std::string& /*host*/, int64_t usable) const {
    return usable;
  }

  /// Whether the hosts will soon be taken away. It never waits, and must be called often.
  [[nodiscard]] virtual bool time_is_up(Instant /*now*/) { return false; }
  [[nodiscard]] virtual std::optional<Diagnostic> take_warning() { return std::nullopt; }
};

/// A launcher that starts each agent by a command, and talks to it over that command's streams.
class LoginAccess : public HostAccess {
 public:
  [[nodiscard]] std::unique_ptr<AgentLink> connect(const std::string& host, Seconds timeout,
                                                   const Poller& poller) final;

  /// Runs `edl role agent` on the host, with its standard streams connected to this command's.
  [[nodiscard]] virtual CommandLine agent_command(const std::string& host) const = 0;
  /// The line of an agent command's stderr that tells why it failed.
  [[nodiscard]] virtual std::string last_output(const std::string& errors) const {
    return last_line(errors);
  }
  /// Whether an agent command with this status and output was refused by an overloaded server.
  [[nodiscard]] virtual bool was_overloaded(int status, const std::string& last_output) const = 0;
};

std::unique_ptr<HostAccess> make_ssh_access(const ClusterOptions& cluster);
/// Throws a UserError outside an allocation.
std::unique_ptr<HostAccess> make_slurm_access(const ClusterOptions& cluster);
/// Throws a UserError for a bad pod template, or for missing rights. `job` and `keys` must outlive
/// the result.
std::unique_ptr<HostAccess> make_kubernetes_access(const Job& job, uint64_t run,
                                                   const wire::LinkKeys& keys);

/// `cluster.edl_path`, or else this binary's own.
std::string remote_program(const ClusterOptions& cluster);

}  // namespace edl
