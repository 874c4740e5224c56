#pragma once

#include <map>

#include "core/runtime/profiler.h"

namespace edl {

/// Times a parameter server's optimizer steps in a profiled job, so that an answer to a worker can
/// say how long the server waited for other gradients, and how long it spent applying them.
class ApplyTimer {
 public:
  /// `launch` is the process's start-up settings. `clock` gives seconds.
  ApplyTimer(const wire::Launch& launch, Outbox& outbox, double (*clock)())
      : clock_(clock), profiler_(launch, outbox) {}

  void push_arrived(NodeId worker) {
    arrived_ = clock_();
    marks_[worker] = {.arrived = arrived_, .apply_seconds = apply_seconds_};
  }

  /// Records the end of a step, which began when the latest push of gradients arrived.
  void stepped() {
    const double seconds = clock_() - arrived_;
    step_began_ = arrived_;
    apply_seconds_ += seconds;
    profiler_.add("apply", arrived_, seconds);
  }

  /// Writes into `answer` the time spent waiting and the time spent applying gradients since the
  /// worker's last push, if a step has been applied since then.
  void stamp(NodeId worker, Message& answer) const {
    const auto mark = marks_.find(worker);
    if (mark == marks_.end() || step_began_ < mark->second.arrived) return;
    wire::ServerTime& time = *answer.header.mutable_server_time();
    time.set_waited_seconds(step_began_ - mark->second.arrived);
    time.set_apply_seconds(apply_seconds_ - mark->second.apply_seconds);
  }

  void forget(NodeId worker) { marks_.erase(worker); }
  /// Sends the recorded times to the process that launched the job.
  void report() { profiler_.report(); }

 private:
  /// The values of `arrived_` and `apply_seconds_` at a worker's last push.
  struct Mark {
    double arrived = 0;
    double apply_seconds = 0;
  };

  double (*clock_)();
  Profiler profiler_;
  std::map<NodeId, Mark> marks_;
  double arrived_ = 0;  // When the latest push from any worker arrived.
  double step_began_ = 0;
  double apply_seconds_ = 0;  // The total over all steps.
};

}  // namespace edl
