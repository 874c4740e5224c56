#pragma once

#include <optional>
#include <span>

#include "core/graph/network.h"
#include "core/runtime/profiler.h"

namespace edl {

/// Cuts the time that a profiled worker spends on training into parts, leaving no gaps.
class StepTimer {
 public:
  struct Interval {
    double began = 0;  // In seconds, on the profiler's clock.
    double ended = 0;
  };

  StepTimer(const wire::Launch& launch, Outbox& outbox) : profiler_(launch, outbox) {}

  void loaded(Interval load);
  void trained(Interval work, std::span<const LayerTime> layers);
  void take_server_time(const wire::ServerTime& time);

  /// Called when the worker is idle until the master leases it more.
  void rest(double now);
  /// Stops the count during evaluation, which is no part of a step.
  void pause() { counted_until_.reset(); }

  void report() { profiler_.report(); }

 private:
  void count_stall(double until);

  Profiler profiler_;
  std::optional<double> counted_until_;
  bool resting_ = false;

  // When the last gradient was finished, and what the servers have reported since.
  double pushed_at_ = 0;
  double waited_seconds_ = 0;
  double apply_seconds_ = 0;
};

}  // namespace edl
