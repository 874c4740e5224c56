#pragma once

#include <csignal>
#include <initializer_list>
#include <map>
#include <vector>

#include "transport/wake_pipe.h"

namespace edl {

/// Queues the given signals for a loop to read, while the queue exists. SIGHUP and SIGTSTP stay
/// ignored if they were already ignored, as under `nohup`. Only one queue may exist at a time.
class SignalQueue {
 public:
  explicit SignalQueue(std::initializer_list<int> signals);
  ~SignalQueue();

  /// Readable while there are signals to take.
  [[nodiscard]] int descriptor() const { return wake_pipe_.read_fd(); }
  [[nodiscard]] std::vector<int> take() const;

 private:
  WakePipe wake_pipe_;
  std::map<int, struct sigaction> before_;  // Each signal's earlier handler, to be restored.
};

/// Stops this process as an unhandled SIGTSTP (Ctrl-Z) would, and returns after `fg` or `bg`. If no
/// shell could continue the process, the kernel does not stop it, and the call returns at once.
void suspend_this_process();

}  // namespace edl
