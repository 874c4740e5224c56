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
  /// How many such commands may be waiting for their agent's first words.
  [[nodiscard]] virtual int64_t logins_at_once() const = 0;
  /// The line of such a command's stderr that tells why it failed.
  [[nodiscard]] virtual std::string last_output(const std::string& errors) const {
    return last_line(errors);
  }
  /// Whether a command that ended so was turned away by a server with too much to do.
  [[nodiscard]] virtual bool found_it_busy(int status, const std::string& last_output) const = 0;
  /// What to do about a command that ended so, before the agent had spoken.
  [[nodiscard]] virtual std::string advice(const std::string& host, int status) const = 0;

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
