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

/// Starts roles on this host, and sees them end.
class LocalLauncher {
 public:
  LocalLauncher(std::string plan_text, std::string logs_folder)
      : plan_text_(std::move(plan_text)), logs_folder_(std::move(logs_folder)) {}

  void start(const wire::Launch& launch);
  void kill(NodeId node);
  void set_suspended(bool suspended) const;

  /// The processes that have ended, or failed to start, since the last call.
  [[nodiscard]] EndedProcesses reap();
  /// Those that hold a shard, and have begun to end since the last call.
  [[nodiscard]] EndedProcesses take_dying();

 private:
  struct Child {
    RoleLog log;
    std::unique_ptr<ChildProcess> process;
    std::optional<ExitWatch> watch;
  };

  std::string plan_text_;
  std::string logs_folder_;
  std::map<NodeId, Child> children_;
  EndedProcesses failed_starts_;
};

}  // namespace edl
