// Starts a job's master, servers and workers as child processes on this host, and sees them end.
// A process's role is which of those three it is, and a `NodeId` identifies the process.
#include "transport/launch/local_launcher.h"

#include "transport/launch/launch_spec.h"

namespace edl {

void LocalLauncher::start(const wire::Launch& launch) {
  const NodeId node = node_of(launch.self());
  try {
    Child child{.log = RoleLog(logs_folder_, launch.self())};
    child.process = start_role(launch, serialized_plan_, child.log.descriptor());
    child.exit_watch = exit_watch_for(launch, *child.process);
    children_.emplace(node, std::move(child));
  } catch (const IoError& error) {
    failed_starts_.emplace_back(node,
                                ProcessEnd{.cause = "did not start", .last_output = error.what()});
  }
}

void LocalLauncher::kill(NodeId node) {
  const auto child = children_.find(node);
  if (child != children_.end()) child->second.process->kill();
}

void LocalLauncher::set_suspended(bool suspended) const {
  for (const auto& [node, child] : children_) child.process->set_suspended(suspended);
}

// A dying process has begun to exit, but cannot be reaped until the kernel has freed its memory.
// An `exit_watch` detects that state. Only children that hold a shard of the model have one, since
// their memory is large and slow to free.
EndedProcesses LocalLauncher::take_dying() {
  EndedProcesses dying;
  for (auto& [node, child] : children_) {
    if (const std::optional<int> status =
            child.exit_watch ? child.exit_watch->poll() : std::nullopt) {
      dying.emplace_back(node, ProcessEnd{.cause = describe_exit_status(*status),
                                          .last_output = child.log.last_output()});
    }
  }
  return dying;
}

EndedProcesses LocalLauncher::reap() {
  EndedProcesses ended = std::exchange(failed_starts_, {});
  std::erase_if(children_, [&](const auto& entry) {
    const auto& [node, child] = entry;
    const std::optional<int> status = child.process->status();
    if (!status) return false;
    ended.emplace_back(node, ProcessEnd{.cause = describe_exit_status(*status),
                                        .last_output = child.log.last_output()});
    return true;
  });
  return ended;
}

}  // namespace edl
