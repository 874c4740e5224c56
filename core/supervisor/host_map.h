#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/job/cluster_options.h"
#include "core/protocol/message.h"

namespace edl {

/// The hosts that servers and workers may run on, and the host assigned to each process. A job
/// without hosts runs on the supervisor's own host, whose name here is empty.
class HostMap {
 public:
  enum class State : uint8_t { joining, up, down, leaving };

  struct Host {
    HostOptions options;
    State state = State::joining;
    int64_t cores = 1;  // The usable ones, once the host has been up.
  };

  explicit HostMap(const std::vector<HostOptions>& hosts);

  [[nodiscard]] const std::vector<Host>& all() const { return hosts_; }
  [[nodiscard]] std::optional<State> state_of(const std::string& name) const;
  [[nodiscard]] int64_t count(State state) const;
  [[nodiscard]] bool any_up() const { return is_local_ || count(State::up) > 0; }

  void add(const std::string& name);
  void set_state(const std::string& name, State state);
  void set_cores(const std::string& name, int64_t cores);
  void remove(const std::string& name);

  /// The process's own host, if that is up. A process keeps its host for as long as the host is in
  /// the job, so a host that recovers gets its processes back.
  [[nodiscard]] std::optional<std::string> assigned_host(wire::Kind kind, int index);
  /// For a process that cannot wait: its assigned host, or else another. Some host must be up.
  [[nodiscard]] std::string any_host_for(wire::Kind kind, int index);
  /// For a shard's spare: another host than its server's, unless no other is up. Nothing if there
  /// is no host for it now.
  [[nodiscard]] std::optional<std::string> host_for_replica(int shard,
                                                            const std::string& servers_host);
  /// Forgets the hosts of the processes numbered `count` and above.
  void keep_only(wire::Kind kind, int count);

 private:
  [[nodiscard]] const Host* emptiest(wire::Kind kind, bool may_be_joining,
                                     const std::string& except = "") const;

  bool is_local_;
  std::vector<Host> hosts_;
  std::map<std::pair<wire::Kind, int>, std::string> assigned_hosts_;
};

}  // namespace edl
