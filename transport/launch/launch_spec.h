// A launch spec tells a new process who it is (master, server, worker...) and gives it the plan:
// the resolved job, features and data. The identity and the plan are each sent as a 64-bit length
// and that many bytes, on the process's standard input, which no other user can see.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/protocol/message.h"
#include "transport/launch/child_process.h"
#include "transport/launch/exit_watch.h"

namespace edl {

struct LaunchSpec {
  wire::Launch launch;
  std::string serialized_plan;
};

/// Starts a child process on this host, as the command `edl role`, printing to the descriptor
/// `output`. The child dies with the thread that started it, so call this on the main thread.
std::unique_ptr<ChildProcess> start_role(wire::Launch launch, std::string_view serialized_plan,
                                         int output);

/// Gives early notice of the death of a process that holds a model shard, which `waitpid` reports
/// only once the kernel has freed its memory. Returns nothing for any other process.
std::optional<ExitWatch> exit_watch_for(const wire::Launch& launch, const ChildProcess& process);

/// Throws a UserError when the input is not a launch spec.
LaunchSpec read_launch_spec(int descriptor);

}  // namespace edl
