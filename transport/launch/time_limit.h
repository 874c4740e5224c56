#pragma once

#include <optional>

#include "core/runtime/time.h"

namespace edl {

/// Decides when to ask Slurm how much time the job's allocation has left, and when to stop the job.
/// The last answer stays in force, so a Slurm that no longer answers cannot delay the stop.
class TimeLimit {
 public:
  /// Must be called often. A gap between calls suggests that the job was suspended, after which
  /// Slurm extends its time limit, so the stop is put off long enough to ask again.
  void tick(Instant now);

  [[nodiscard]] bool should_ask(Instant now) const { return now >= next_question_; }
  /// Takes Slurm's answer. `left` is infinite without a limit, and empty if the query failed.
  void take_answer(Instant now, std::optional<Seconds> left);

  /// Whether the time limit is so near that the job must stop.
  [[nodiscard]] bool is_near(Instant now) const { return now >= stop_at_; }

 private:
  std::optional<Instant> last_tick_;
  Instant next_question_{};
  Seconds pause_after_failure_{};  // The wait before retrying a failed query. Doubles each time.
  /// How long before the limit to stop, to save a last checkpoint. Slurm's first answer sets it.
  std::optional<Seconds> margin_;
  Instant stop_at_ = Instant::max();
};

}  // namespace edl
