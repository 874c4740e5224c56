// Divides a profiled worker's training time into named spans, with no gaps. A stall is the time
// between two minibatches' computations that is not spent on loading input.
// `profiler_.add(name, start, seconds)` records a span, and returns its end. `counted_until_` is
// the end of the last span, and `pushed_at_` is when the last gradient left for the servers.
#include "core/worker/step_timer.h"

#include <algorithm>
#include <ranges>

namespace edl {

void StepTimer::loaded(Interval load) {
  if (!counted_until_ || is_idle_) {
    const double from = counted_until_.value_or(load.began);
    counted_until_ = pushed_at_ = profiler_.add("waiting", from, load.began - from);
    waited_seconds_ = apply_seconds_ = 0;
    is_idle_ = false;
  }
  // Records the load as if it began right after the last gradient, so that it splits no stall.
  counted_until_ = profiler_.add("input", *counted_until_, load.ended - load.began);
}

void StepTimer::trained(Interval work, std::span<const LayerTime> layers) {
  count_stall(work.began);
  double at = work.began;
  for (const LayerTime& layer : layers) {
    at = profiler_.add("forward " + layer.name, at, layer.forward_seconds);
  }
  for (const LayerTime& layer : std::views::reverse(layers)) {
    at = profiler_.add("backward " + layer.name, at, layer.backward_seconds);
  }
  // The remaining time goes to checking that the gradient is finite, clipping it, and sorting its
  // embedding rows by parameter server.
  profiler_.add("checks", at, work.ended - at);
  counted_until_ = pushed_at_ = work.ended;
}

// Keeps the longest that any parameter server has waited for the step's other gradients, and the
// longest that any has taken to apply the step.
void StepTimer::take_server_time(const wire::ServerTime& time) {
  waited_seconds_ = std::max(waited_seconds_, time.waited_seconds());
  apply_seconds_ = std::max(apply_seconds_, time.apply_seconds());
}

// Called when the worker has no work left from the master. Reports the times recorded so far to the
// supervisor, the process that started the job's workers.
void StepTimer::note_idle(double now) {
  if (std::exchange(is_idle_, true)) return;
  count_stall(now);
  report();
}

// A parameter server waits for the step's other gradients, applies the step and answers, in that
// order. Loading the next minibatch overlaps the start of that sequence, so the stall is divided
// from its end backwards: first "transfer", then "apply", and what is left is "waiting".
void StepTimer::count_stall(double until) {
  if (!counted_until_) return;
  const double stall = std::max(0.0, until - *counted_until_);
  const double transfer =
      std::clamp(until - pushed_at_ - waited_seconds_ - apply_seconds_, 0.0, stall);
  const double apply = std::min(apply_seconds_, stall - transfer);
  double at = profiler_.add("waiting", *counted_until_, stall - transfer - apply);
  at = profiler_.add("apply", at, apply);
  counted_until_ = profiler_.add("transfer", at, transfer);
  waited_seconds_ = apply_seconds_ = 0;
}

}  // namespace edl
