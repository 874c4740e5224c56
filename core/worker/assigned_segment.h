#pragma once

#include <string>

#include "core/job/schedule.h"
#include "core/runtime/supervised_role.h"

namespace edl {

/// The segment of the data that a worker's assignment is for, and whether it is open yet.
class AssignedSegment {
 public:
  explicit AssignedSegment(const Plan& plan)
      : plan_(plan), schedule_(plan.job.train, plan.train.records) {}

  void take(const wire::Assignment& assignment);

  /// The steps of the last segment that was assigned, or else of the plan's own data.
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] const Segment& segment() const { return segment_; }
  /// Tells the segment from any other. Empty while the assignment names none.
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool needs_opening() const { return !key_.empty() && key_ != open_key_; }

  // A first failure to open a segment is no error: a shared disk may show a new file late, and a
  // straggler may ask for one that has been trained on and deleted.
  [[nodiscard]] bool has_failed() const { return key_ == failed_key_; }
  [[nodiscard]] bool may_open(Instant now) const { return !has_failed() || now >= retry_at_; }
  void note_opened(std::string key) { open_key_ = std::move(key); }
  void note_failure(std::string key, Instant now);

 private:
  const Plan& plan_;
  Schedule schedule_;
  Segment segment_;
  std::string key_;
  std::string open_key_;
  std::string failed_key_;
  Instant retry_at_{};
};

}  // namespace edl
