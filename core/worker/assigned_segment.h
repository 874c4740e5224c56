#pragma once

#include <string>

#include "core/job/schedule.h"
#include "core/runtime/supervised_role.h"

namespace edl {

/// Tracks which segment the master has assigned to this worker, and whether the worker has opened
/// it yet. A segment is a set of data files that are cached and trained on together.
class AssignedSegment {
 public:
  explicit AssignedSegment(const Plan& plan)
      : plan_(plan), schedule_(plan.job.train, plan.train.records) {}

  /// Switches to the segment, if any, that the master's message names.
  void take(const wire::Assignment& assignment);

  /// The training steps over the last assigned segment, or over all the training data until a
  /// segment is assigned.
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] const Segment& segment() const { return segment_; }
  /// A string that identifies the segment. Empty while the assignment names no segment.
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool needs_opening() const { return !key_.empty() && key_ != open_key_; }

  // A first failure to open a segment is no error: a shared disk may show a new file late, and a
  // straggler may ask for a segment that has been trained on and deleted.
  [[nodiscard]] bool has_failed() const { return key_ == failed_key_; }
  [[nodiscard]] bool may_open(Instant now) const { return !has_failed() || now >= retry_at_; }
  void note_opened(std::string key) { open_key_ = std::move(key); }
  void note_failure(std::string key, Instant now);

 private:
  const Plan& plan_;
  Schedule schedule_;
  Segment segment_;
  std::string key_;
  std::string open_key_;    // The key of the segment that the worker has open.
  std::string failed_key_;  // The key of the last segment that could not be opened.
  Instant retry_at_{};
};

}  // namespace edl
