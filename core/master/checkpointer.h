#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/checkpoint/save.h"
#include "core/master/coordinator.h"

namespace edl {

/// Makes checkpoints, one at a time. Training pauses only until every parameter server has taken a
/// snapshot of its shard of the model, and continues while the files are written.
class Checkpointer {
 public:
  /// `ended` is called from the event loop whenever a checkpoint has been written or has failed.
  Checkpointer(const CoordinatorContext& context, std::function<void()> ended);

  /// Whether a checkpoint is due by the clock, as opposed to by `checkpoint.every_steps`.
  [[nodiscard]] bool due() const;
  [[nodiscard]] bool can_begin() const;
  [[nodiscard]] bool idle() const { return !attempt_; }
  [[nodiscard]] bool awaits_snapshots() const;

  /// Whether the last attempt ended in a complete checkpoint.
  [[nodiscard]] bool succeeded() const { return failures_ == 0; }
  /// The digest of the last checkpoint that was written or resumed from. Empty if there is none.
  [[nodiscard]] const std::string& weights_digest() const { return last_.digest; }
  [[nodiscard]] int64_t saved_version() const { return last_.version; }
  void resume_from(const Manifest& manifest) {
    last_ = {manifest.state.version, manifest.weights_digest, manifest.previous_digest};
  }

  /// Restores the state that an earlier master wrote with `fill_in`, and continues its
  /// unfinished checkpoint, if any. `segments` are the sets of data files that training has begun.
  void take_over(const wire::MasterState::Saves& saves, std::span<const Segment> segments);
  /// Writes this object's state into a report, which is kept for a replacement master.
  void fill_in(wire::MasterState::Saves& saves) const;

  /// Makes the first checkpoints come sooner. Called after a fault has rolled the run back.
  void expect_faults();

  void begin(const TrainingState& state);
  /// Accepts a server's reply, which holds the snapshot of its shard's dense weights.
  void receive_snapshot(const Message& message);
  /// Asks for the snapshots, and commits the checkpoint once the servers have written their
  /// embedding tables.
  void advance();
  /// Called periodically. After a timeout, makes `advance` ask again for the missing snapshots.
  void tick();

 private:
  /// For one shard: the server that was last asked for its snapshot, and the last that answered.
  struct Source {
    std::optional<NodeId> asked;
    std::optional<NodeId> answered;
  };

  struct Attempt {
    CommitRequest request;
    std::string state_text;       // The training state being saved, as reported for a new master.
    std::vector<Source> sources;  // By shard.
    bool committing = false;
    Instant began{};
    Retry retry;  // When to ask the servers again.
  };

  struct Saved {
    int64_t version = 0;
    std::string digest;
    std::string previous_digest;  // Of the weights in the checkpoint before this one.
  };

  Attempt& open_attempt(const TrainingState& state);
  void ask_for_snapshots(Attempt& attempt);
  void commit_in_background(Attempt& attempt, std::string error);
  void succeed(const Attempt& attempt, const Committed& committed);
  void fail(const Attempt& attempt, const std::string& error);
  /// Schedules the next checkpoint. `cost` is how long the last one took.
  void set_timer(Seconds cost);

  CoordinatorContext context_;
  std::function<void()> on_attempt_ended_;
  Provenance provenance_;   // The job, model and data, which each checkpoint records.
  Seconds least_interval_;  // Between checkpoints, when the job sets no interval.

  std::optional<Attempt> attempt_;
  uint64_t serial_ = 0;  // Numbers the attempts, so that a late snapshot is ignored.
  /// The number of the master's first report to the supervisor (the launching process) since the
  /// last attempt began or ended.
  uint64_t report_serial_ = 0;
  std::optional<Instant> due_at_;
  int failures_ = 0;  // Consecutive failed attempts.
  Saved last_;
};

}  // namespace edl
