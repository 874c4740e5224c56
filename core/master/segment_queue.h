#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/master/coordinator.h"

namespace edl {

/// The master's list of segments. A segment is a set of data files that are imported and trained on
/// together. The list holds those that training has begun, the last of which is the *current* one,
/// and those that come next. With the job key `data.follow`, the queue gets more from the *feed*,
/// which watches for new files and imports them.
class SegmentQueue {
 public:
  /// `changed` is called from the event loop whenever a call to the feed has finished.
  SegmentQueue(const CoordinatorContext& context, std::function<void()> changed);

  /// Must be called first, with the segments of the checkpoint that training starts from, or with
  /// those that the master which this one replaces had begun.
  void start(const std::vector<Segment>& begun);
  /// Adds to `state` the begun segments that the supervisor (the launching process) does not have
  /// yet. The supervisor keeps them for a replacement master.
  void fill_in(wire::MasterState& state) const;
  void tick();

  [[nodiscard]] size_t current_index() const { return begun_ - 1; }
  [[nodiscard]] const Segment& current() const { return segments_[current_index()]; }
  [[nodiscard]] const Segment& last() const { return segments_.back(); }
  /// Null while no further segment is known.
  [[nodiscard]] const Segment* next() const;

  /// Asks the feed for the next segment, until it has given one.
  void ask_for_next();
  /// Whether the feed has been asked, and has nothing to give for now.
  [[nodiscard]] bool feed_is_empty() const { return feed_is_empty_; }

  /// Makes the next segment the current one. The run has trained for `version` steps and
  /// `epochs_before` epochs on the earlier segments.
  void begin_next(int64_t version, int64_t epochs_before);
  /// Under `data.follow`, writes the current segment to the segment log on disk, so that a restart
  /// trains on the same files in the same order. `then` is called afterwards from the event loop.
  void log_current(std::function<void()> then);
  /// Forgets the next segment without training on it.
  void drop_next();

  /// The segments that a checkpoint of `version` records.
  [[nodiscard]] std::vector<Segment> recorded_at(int64_t version) const;
  void note_checkpoint(int64_t version);

  /// The message that describes the segment at index `number` to workers. Unset for segment 0 of a
  /// job without `data.follow`, which workers open at start-up.
  [[nodiscard]] std::optional<wire::Segment> message_for(size_t number) const;

 private:
  void look();  // Has the feed look for new files.
  void take();  // Has the feed import the next new file as a segment.
  void run_feed(std::function<void()> work, std::function<void()> then);

  CoordinatorContext context_;
  const Plan& plan_;
  std::function<void()> changed_;

  std::vector<Segment> segments_;
  size_t begun_ = 1;             // Invariant: 1 <= begun_ <= segments_.size().
  size_t segments_in_plan_ = 0;  // How many of `segments_` were known at the job's launch.
  bool log_is_whole_ = false;    // If false, `log_current` rewrites the log instead of appending.
  int64_t saved_version_ = 0;    // The newest checkpoint's version.
  int64_t safe_version_ = 0;     // The previous checkpoint's, a fallback if the newest is damaged.
  size_t kept_by_supervisor_ = 0;  // How many of the begun segments the supervisor has.
  uint64_t report_serial_ = 0;     // Identifies the progress report that sends it the other ones.
  /// The next segment whose imported records are to be freed. Segment 0 is never freed, since its
  /// records may serve other jobs too.
  size_t first_unreleased_ = 1;

  std::unique_ptr<SegmentFeed> feed_;  // Null without `data.follow`.
  bool feed_is_busy_ = false;
  Instant next_look_{};
  Seconds last_look_duration_{};
  bool may_have_files_ = false;  // Set by `look`, and cleared when `take` finds no file.
  bool wants_next_ = false;
  bool feed_is_empty_ = false;
};

}  // namespace edl
