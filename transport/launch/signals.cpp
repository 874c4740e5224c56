// Queues signals for an event loop: the handler writes each signal's number to a pipe.
#include "transport/launch/signals.h"

#include <array>
#include <atomic>
#include <cerrno>

namespace edl {
namespace {

std::atomic<int> signal_write_fd = -1;  // Global, since a handler gets only the signal's number.

void queue_signal(int signal) {
  const int saved = errno;
  WakePipe::wake(signal_write_fd, static_cast<char>(signal));
  errno = saved;
}

}  // namespace

SignalQueue::SignalQueue(std::initializer_list<int> signals) {
  signal_write_fd = wake_pipe_.write_fd();
  struct sigaction action{};
  action.sa_handler = queue_signal;
  action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
  for (const int signal : signals) {
    struct sigaction& before = before_[signal];
    ::sigaction(signal, nullptr, &before);
    // The parent may have ignored these on purpose, as `nohup` does SIGHUP.
    const bool stays_ignored =
        before.sa_handler == SIG_IGN && (signal == SIGHUP || signal == SIGTSTP);
    if (!stays_ignored) ::sigaction(signal, &action, nullptr);
  }
}

SignalQueue::~SignalQueue() {
  for (const auto& [signal, before] : before_) ::sigaction(signal, &before, nullptr);
  signal_write_fd = -1;
}

std::vector<int> SignalQueue::take() const {
  std::array<char, 256> numbers{};
  const ssize_t count = ::read(wake_pipe_.read_fd(), numbers.data(), numbers.size());
  return {numbers.begin(), numbers.begin() + std::max<ssize_t>(0, count)};
}

void suspend_this_process() {
  struct sigaction by_default{};
  by_default.sa_handler = SIG_DFL;
  struct sigaction before{};
  ::sigaction(SIGTSTP, &by_default, &before);
  std::raise(SIGTSTP);
  ::sigaction(SIGTSTP, &before, nullptr);
}

}  // namespace edl
