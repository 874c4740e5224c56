// Removes the file of each live RemovalOnSignal when a signal interrupts the process, and then lets
// the signal's previous action run.
#include "cli/workspace/removal_on_signal.h"

#include <array>
#include <atomic>
#include <csignal>

#include <unistd.h>

namespace edl {
namespace {

constexpr std::array removal_signals = {SIGINT, SIGTERM, SIGHUP};

// A signal handler can reach nothing but globals. The live objects form a list, through `older_`.
std::atomic<const RemovalOnSignal*> newest_removal;
std::array<struct sigaction, removal_signals.size()> actions_before_removal;

void restore_removal_signals() {
  for (size_t i = 0; i < removal_signals.size(); ++i) {
    ::sigaction(removal_signals[i], &actions_before_removal[i], nullptr);
  }
}

}  // namespace

void RemovalOnSignal::remove_and_pass_on(int signal) {
  for (const RemovalOnSignal* removal = newest_removal; removal != nullptr;
       removal = removal->older_)
    ::unlink(removal->path_.c_str());
  restore_removal_signals();
  std::raise(signal);
}

RemovalOnSignal::RemovalOnSignal(std::string path)
    : path_(std::move(path)), older_(newest_removal) {
  newest_removal = this;
  if (older_ != nullptr) return;
  for (size_t i = 0; i < removal_signals.size(); ++i) {
    ::sigaction(removal_signals[i], nullptr, &actions_before_removal[i]);
  }
  for (size_t i = 0; i < removal_signals.size(); ++i) {
    if (actions_before_removal[i].sa_handler != SIG_IGN) {
      std::signal(removal_signals[i], remove_and_pass_on);
    }
  }
}

RemovalOnSignal::~RemovalOnSignal() {
  if (older_ == nullptr) restore_removal_signals();
  newest_removal = older_;
}

}  // namespace edl
