#pragma once

#include <optional>
#include <span>

#include "core/graph/network.h"
#include "core/runtime/profiler.h"

namespace edl {

/// Attributes all of a profiled worker's training time to phases: input, forward and backward
/// passes, waiting for the servers, and so on.
class StepTimer {
 public:
  struct Interval {
    double began = 0;  // In seconds, on the profiler's clock.
    double ended = 0;
  };

  /// `launch` is the process's start-up settings, and `outbox` sends its messages.
  StepTimer(const wire::Launch& launch, Outbox& outbox) : profiler_(launch, outbox) {}

  /// Called after a minibatch is loaded.
  void loaded(Interval load);
  /// Called after a minibatch's gradient is computed.
  void trained(Interval work, std::span<const LayerTime> layers);
  /// Called with a server's report of how long it waited for gradients and applied the step.
  void take_server_time(const wire::ServerTime& time);

  /// Called when the worker is idle until the master leases it more work.
  void note_idle(double now);
  /// Stops timing during evaluation, which is not part of a step.
  void pause() { counted_until_.reset(); }

  /// Sends the times recorded so far to the supervisor, the process that started the workers.
  void report() { profiler_.report(); }

 private:
  /// Divides the time since `counted_until_` into waiting, the servers' update, and transfer.
  void count_stall(double until);

  Profiler profiler_;
  std::optional<double> counted_until_;  // The end of the time attributed so far.
  bool is_idle_ = false;

  // When the last gradient was finished, and how long the servers have since reported waiting for
  // the step's other gradients and applying the step.
  double pushed_at_ = 0;
  double waited_seconds_ = 0;
  double apply_seconds_ = 0;
};

}  // namespace edl
