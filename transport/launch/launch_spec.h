// What a new process reads from its standard input, where no other user can see it: who it is, and
// the plan. Each is a 64-bit length and that many bytes.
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
  std::string plan_text;
};

/// Starts `edl role` on this host, printing to `output`. The child dies with the thread that
/// started it, so call this on the main thread.
std::unique_ptr<ChildProcess> start_role(wire::Launch launch, std::string_view plan_text,
                                         int output);

/// A watch for a process that holds a shard, which may be large, and nothing for any other.
std::optional<ExitWatch> exit_watch_for(const wire::Launch& launch, const ChildProcess& process);

/// Throws a UserError when the input is not a launch spec.
LaunchSpec read_launch_spec(int descriptor);

}  // namespace edl
