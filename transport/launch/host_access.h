#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/job/cluster_options.h"
#include "core/runtime/time.h"
#include "transport/launch/child_process.h"

namespace edl {

/// How a launcher reaches its hosts. Everything after the start of an agent is the same for all.
class HostAccess {
 public:
  virtual ~HostAccess() = default;

  [[nodiscard]] virtual std::vector<HostOptions> hosts() const = 0;

  /// Runs `edl role agent` on the host, with its standard streams connected to this command's.
  [[nodiscard]] virtual CommandLine agent_command(const std::string& host) const = 0;
  /// How many agent commands may be waiting for their agent's first message.
  [[nodiscard]] virtual int64_t logins_at_once() const = 0;
  /// The line of an agent command's stderr that tells why it failed.
  [[nodiscard]] virtual std::string last_output(const std::string& errors) const {
    return last_line(errors);
  }
  /// Whether an agent command with this status and output was refused by an overloaded server.
  [[nodiscard]] virtual bool was_overloaded(int status, const std::string& last_output) const = 0;
  /// A hint for when an agent command ended with `status` before the agent's first message.
  [[nodiscard]] virtual std::string hint_for(const std::string& host, int status) const = 0;

  /// Where the host is on the network, given where its agent believes it was reached.
  [[nodiscard]] virtual std::string address_of(const std::string& host,
                                               const std::string& reached_at) const = 0;
  [[nodiscard]] virtual int64_t cores_of(const std::string& /*host*/, int64_t usable) const {
    return usable;
  }

  /// Whether the hosts will soon be taken away. It never waits, and must be called often.
  [[nodiscard]] virtual bool time_is_up(Instant /*now*/) { return false; }
};

std::unique_ptr<HostAccess> make_ssh_access(const ClusterOptions& cluster);
/// Throws a UserError outside an allocation.
std::unique_ptr<HostAccess> make_slurm_access(const ClusterOptions& cluster);

/// `cluster.edl_path`, or else this binary's own.
std::string remote_program(const ClusterOptions& cluster);

}  // namespace edl
