#pragma once

#include <map>

#include "core/runtime/profiler.h"

namespace edl {

/// Times a profiled server's steps, so that its answers can say what kept their workers waiting.
class ApplyTimer {
 public:
  ApplyTimer(const wire::Launch& launch, Outbox& outbox, double (*clock)())
      : clock_(clock), profiler_(launch, outbox) {}

  void push_arrived(NodeId worker) {
    arrived_ = clock_();
    marks_[worker] = {.arrived = arrived_, .apply_seconds = apply_seconds_};
  }

  /// Records that a step ends now, which the latest push triggered.
  void stepped() {
    const double seconds = clock_() - arrived_;
    step_began_ = arrived_;
    apply_seconds_ += seconds;
    profiler_.add("apply", arrived_, seconds);
  }

  void stamp(NodeId worker, Message& answer) const {
    const auto mark = marks_.find(worker);
    if (mark == marks_.end() || step_began_ < mark->second.arrived) return;
    wire::ServerTime& time = *answer.header.mutable_server_time();
    time.set_waited_seconds(step_began_ - mark->second.arrived);
    time.set_apply_seconds(apply_seconds_ - mark->second.apply_seconds);
  }

  void forget(NodeId worker) { marks_.erase(worker); }
  void report() { profiler_.report(); }

 private:
  struct Mark {
    double arrived = 0;
    double apply_seconds = 0;
  };

  double (*clock_)();
  Profiler profiler_;
  std::map<NodeId, Mark> marks_;  // At each worker's last push.
  double arrived_ = 0;
  double step_began_ = 0;
  double apply_seconds_ = 0;  // The total over all steps.
};

}  // namespace edl
