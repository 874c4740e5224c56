#pragma once

#include <csignal>
#include <initializer_list>
#include <map>
#include <vector>

#include "transport/wake_pipe.h"

namespace edl {

/// Queues the given signals for a loop to read, until it is destroyed. SIGHUP and SIGTSTP stay
/// ignored if they were, as under `nohup`. Only one queue may exist at a time.
class SignalQueue {
 public:
  explicit SignalQueue(std::initializer_list<int> signals);
  ~SignalQueue();

  /// Readable while there are signals to take.
  [[nodiscard]] int descriptor() const { return wake_pipe_.read_fd(); }
  [[nodiscard]] std::vector<int> take() const;

 private:
  WakePipe wake_pipe_;
  std::map<int, struct sigaction> before_;
};

/// Does what SIGTSTP would have done without a queue, and returns after `fg` or `bg`. Where no
/// shell could continue this process, the kernel lets it return at once.
void suspend_this_process();

}  // namespace edl
