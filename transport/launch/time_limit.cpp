// Decides when to ask Slurm how much time the job's allocation has left, and when to stop the job:
// `margin_` before the limit, so that a last checkpoint can be saved.
#include "transport/launch/time_limit.h"

#include <algorithm>
#include <utility>

namespace edl {
namespace {

constexpr Seconds longest_time_margin{60};
constexpr Seconds shortest_query_pause{1};
constexpr Seconds longest_query_pause{300};
constexpr Seconds longest_pause_after_failure{30};
constexpr Seconds suspension_tick_gap{5};
constexpr Seconds time_for_an_answer{3};

}  // namespace

// A long gap between ticks suggests that the job was suspended. Slurm then extends the time limit,
// so the stop is put off long enough to ask again.
void TimeLimit::tick(Instant now) {
  if (now - std::exchange(last_tick_, now).value_or(now) < suspension_tick_gap) return;
  next_question_ = now;  // The time at which to ask Slurm next.
  stop_at_ = std::max(stop_at_, now + time_for_an_answer);
}

// `left` is the time that Slurm says is left, or empty if the query failed.
void TimeLimit::take_answer(Instant now, std::optional<Seconds> left) {
  if (!left) {
    pause_after_failure_ =
        std::clamp(2 * pause_after_failure_, shortest_query_pause, longest_pause_after_failure);
    next_question_ = now + pause_after_failure_;
    return;
  }
  pause_after_failure_ = {};
  margin_ = margin_.value_or(std::min(longest_time_margin, *left / 5));
  stop_at_ = now + *left - *margin_;
  // The limit can be changed at any time, which matters more as the stop comes closer.
  next_question_ =
      now + std::clamp((stop_at_ - now) / 2, shortest_query_pause, longest_query_pause);
}

}  // namespace edl
