// Suspending a job as a terminal and its shell do.
#pragma once

#include <string>
#include <vector>

#include "tests/e2e/harness.h"

namespace edl::test {

/// Starts `edl` in its own process group, since the kernel drops SIGTSTP for an orphaned group. The
/// job's timeout is shorter than the pause of `ctrl_z_and_fg`.
Running start_as_shell_job(Workspace& edl, const std::string& line);

/// Waits until SIGTSTP has stopped the command and its `roles`, and continues it a while later.
void ctrl_z_and_fg(Running& command, std::vector<pid_t> roles);

}  // namespace edl::test
