#pragma once

#include <chrono>
#include <optional>

#include <sys/types.h>

namespace edl {

/// Sees that a child process is dying before `waitpid` does. `waitpid` must wait for the kernel to
/// free the process's memory, which takes about a tenth of a second for each gigabyte.
class ExitWatch {
 public:
  /// Do not call `poll` after `waitpid` has reaped the child.
  explicit ExitWatch(pid_t pid) : pid_(pid) {}

  /// Returns the dying child's `waitpid` status, only once. Returns nothing if the system does not
  /// show it in /proc, or if it is 0: a clean exit is left to `waitpid`.
  [[nodiscard]] std::optional<int> poll();

 private:
  pid_t pid_;
  std::chrono::steady_clock::time_point next_look_;  // The earliest time to read /proc again.
};

}  // namespace edl
