#pragma once

#include <optional>

#include "core/runtime/time.h"

namespace edl {

/// Decides when to ask how much time an allocation has left, and when to stop. The last answer
/// stands, so a scheduler that has gone silent cannot delay the stop.
class TimeLimit {
 public:
  /// Must be called often. A gap between calls suggests a suspension, after which Slurm moves the
  /// job's limit, so the stop is put off long enough to ask again.
  void tick(Instant now);

  [[nodiscard]] bool should_ask(Instant now) const { return now >= next_question_; }
  /// Takes Slurm's answer. `left` is infinite without a limit, and empty if the query failed.
  void take_answer(Instant now, std::optional<Seconds> left);

  [[nodiscard]] bool is_near(Instant now) const { return now >= stop_at_; }

 private:
  std::optional<Instant> last_tick_;
  Instant next_question_{};
  Seconds pause_after_failure_{};
  std::optional<Seconds> margin_;  // For the last checkpoint. The first answer sets it.
  Instant stop_at_ = Instant::max();
};

}  // namespace edl
