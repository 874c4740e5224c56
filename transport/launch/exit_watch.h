#pragma once

#include <chrono>
#include <optional>

#include <sys/types.h>

namespace edl {

/// Sees that a child process is dying before `waitpid` does. The kernel first frees the process's
/// memory, which takes about a tenth of a second for each gigabyte.
class ExitWatch {
 public:
  /// The child must not be waited for before the last call of `poll`.
  explicit ExitWatch(pid_t pid) : pid_(pid) {}

  /// Gives the status that `waitpid` will give, once. A system that hides it gives nothing.
  [[nodiscard]] std::optional<int> poll();

 private:
  pid_t pid_;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace edl
