#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/master/coordinator.h"

namespace edl {

/// The segments of the training data: those that training has begun, the last of which is the
/// *current* one, and those that come next. Under `data.follow` it asks the feed for more.
class SegmentQueue {
 public:
  /// `changed` is called from the event loop whenever the feed has answered.
  SegmentQueue(const CoordinatorContext& context, std::function<void()> changed);

  /// Must be called first, with the segments of the checkpoint that the generation starts from, or
  /// with those that an earlier master had begun.
  void start(const std::vector<Segment>& begun);
  void fill_in(wire::MasterState& state) const;
  void tick();

  [[nodiscard]] size_t number() const { return begun_ - 1; }  // Of the current segment.
  [[nodiscard]] const Segment& current() const { return segments_[number()]; }
  [[nodiscard]] const Segment& last() const { return segments_.back(); }
  /// Null while no further segment is known.
  [[nodiscard]] const Segment* next() const;

  /// Asks the feed for the next segment, until it has given one.
  void ask_for_next();
  /// Whether the feed has been asked, and has nothing to give for now.
  [[nodiscard]] bool is_dry() const { return is_dry_; }

  /// Makes the next segment the current one.
  void admit(int64_t version, int64_t epochs_before);
  /// `then` is called from the event loop, once no crash can give the current segment's place to
  /// another.
  void log_current(std::function<void()> then);
  void drop_next();

  /// What a checkpoint of `version` records.
  [[nodiscard]] std::vector<Segment> recorded_at(int64_t version) const;
  void note_checkpoint(int64_t version);

  /// What workers must be told of a segment. Nothing for one that they open when they start.
  [[nodiscard]] std::optional<wire::Segment> message_for(size_t number) const;

 private:
  void look();
  void take();
  void run_feed(std::function<void()> work, std::function<void()> then);

  CoordinatorContext context_;
  const Plan& plan_;
  std::function<void()> changed_;

  std::vector<Segment> segments_;
  size_t begun_ = 1;             // Invariant: 1 <= begun_ <= segments_.size().
  size_t planned_ = 0;           // How many of `segments_` come from the plan.
  bool log_is_whole_ = false;    // The segment log has a whole line for each of `segments_`.
  int64_t saved_version_ = 0;    // Of the newest checkpoint.
  int64_t safe_version_ = 0;     // Of the checkpoint before, the fallback if that is damaged.
  size_t first_unreleased_ = 1;  // The first segment's records may serve other jobs too.
  size_t kept_ = 0;              // How many of the begun segments the supervisor has.
  uint64_t report_ = 0;          // The report that brings the supervisor all begun segments.

  std::unique_ptr<SegmentFeed> feed_;  // Null without `data.follow`.
  bool feed_is_busy_ = false;
  Instant next_look_{};
  Seconds last_look_time_{};
  bool may_have_files_ = false;  // No `take` has failed since the last look.
  bool wants_next_ = false;
  bool is_dry_ = false;
};

}  // namespace edl
