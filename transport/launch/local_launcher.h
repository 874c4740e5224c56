#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/supervisor/supervisor.h"
#include "transport/launch/child_process.h"
#include "transport/launch/exit_watch.h"
#include "transport/launch/role_log.h"

namespace edl {

using EndedProcesses = std::vector<std::pair<NodeId, ProcessEnd>>;

/// Starts a job's processes (master, servers, workers) on this host, and notices when they end.
class LocalLauncher {
 public:
  LocalLauncher(std::string serialized_plan, std::string logs_folder)
      : serialized_plan_(std::move(serialized_plan)), logs_folder_(std::move(logs_folder)) {}

  void start(const wire::Launch& launch);
  void kill(NodeId node);
  void set_suspended(bool suspended) const;  // Stops or continues all the processes.

  /// The processes that have ended, or failed to start, since the last call.
  [[nodiscard]] EndedProcesses reap();
  /// The processes that hold a shard of the model and have begun to exit since the last call.
  /// `reap` reports them only later, once the kernel has freed their memory.
  [[nodiscard]] EndedProcesses take_dying();

 private:
  struct Child {
    RoleLog log;  // Receives the process's output.
    std::unique_ptr<ChildProcess> process;
    std::optional<ExitWatch> exit_watch;  // Only for a process that holds a shard.
  };

  std::string serialized_plan_;  // The resolved job, which each process is handed.
  std::string logs_folder_;
  std::map<NodeId, Child> children_;
  EndedProcesses failed_starts_;
};

}  // namespace edl
