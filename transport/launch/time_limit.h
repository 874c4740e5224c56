#pragma once

#include <optional>

#include "core/runtime/time.h"

namespace edl {

/// When to ask how much time an allocation has left, and when to stop. The last answer stands, so a
/// scheduler that has gone silent cannot delay the stop.
class TimeLimit {
 public:
  /// Call this often. After a gap the last answer is in doubt, since Slurm moves the limit of a job
  /// that it has suspended, so the stop leaves a moment for a new one.
  void tick(Instant now);

  [[nodiscard]] bool should_ask(Instant now) const { return now >= next_question_; }
  /// `left` is infinite without a limit, and nothing if the question failed.
  void hear(Instant now, std::optional<Seconds> left);

  [[nodiscard]] bool is_near(Instant now) const { return now >= stop_at_; }

 private:
  std::optional<Instant> last_tick_;
  Instant next_question_{};
  Seconds pause_after_failure_{};
  std::optional<Seconds> margin_;  // For the last checkpoint. The first answer fixes it.
  Instant stop_at_ = Instant::max();
};

}  // namespace edl
